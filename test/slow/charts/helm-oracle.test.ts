// The real Helm is the oracle for what a chart does on a cluster.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import semver from 'semver';
import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { CATALOG, renderAddon } from '../../support/addons.js';
import { test as base } from '../../support/fixtures.js';
import { compareWithHelm } from '../../support/helm-oracle/compare.js';
import { startSide } from '../../support/helm-oracle/side.js';
import { archiveOf } from '../../support/makers.js';
import { GENERATING, HOOKED, TEMPLATING, VERSIONS } from '../../support/oracle-charts.js';
import { HELM } from '../../support/programs.js';

const test = base.extend<any>({
  sides: [
    async ({ sandbox }, use) => {
      const [ours, helms] = await Promise.all(['ours', 'helms'].map((name) => startSide(sandbox, name)));
      await use({ ours: ours.side, helms: helms.side });
      ours.stop();
      helms.stop();
    },
    { scope: 'file' },
  ],
});

const MAJORS = [3, 4].filter((major) => HELM[major]);
const FOLDER = process.env.OUTFITTER_CHARTS;
const patiently = { timeout: 600_000 };

describe.skipIf(!HELM[4]).each(MAJORS)('as under Helm %i, a chart', (major) => {
  const compare = async (context, files, given) => {
    const archive = await context.remotes.package(files);
    return compareWithHelm(context, HELM[major], { archive, namespace: 'oracle', ...given });
  };
  const dataOf = ({ objects }, name) => objects[`/api/v1/namespaces/oracle/configmaps/${name}`].data;
  const lastName = (path) => path.split('/').at(-1);
  const orders = (steps) => Object.values<any>(steps).map(({ order }) => order.map(lastName).join(' '));

  test('has subcharts, files, capabilities and a release', patiently, async ({ own, remotes, sides }) => {
    const upgrade = { level: 2, dropped: null, right: { enabled: false } };
    const values = { global: { region: 'south' } };
    const steps = await compare({ own, remotes, sides }, TEMPLATING, { values, upgrade, retries: true });
    expect(dataOf(steps.upgrade, 'app-app')).toMatchObject({ upgrade: 'true', revision: '2', library: 'hello south' });
    expect(dataOf(steps.upgrade, 'capabilities')).toMatchObject({ dropped: 'false', subresource: 'true', own: 'true' });
    expect(dataOf(steps.rollback, 'app-app')).toMatchObject({ install: 'true', revision: '1' });
    expect(dataOf(steps.retry, 'app-app')).toMatchObject({ upgrade: 'true', revision: '4' });
  });

  test('looks objects up, and generates values', patiently, async ({ own, remotes, sides }) => {
    const steps = await compare({ own, remotes, sides }, GENERATING, { upgrade: { level: 2 } });
    expect(dataOf(steps.upgrade, 'found')).toMatchObject({ missing: '0', port: '444 int64', inTpl: 'kube-system' });
  });

  test('runs its hooks', patiently, async ({ own, remotes, sides }) => {
    const steps = await compare({ own, remotes, sides }, HOOKED, { upgrade: { level: 2 } });
    expect(orders(steps)).toEqual([
      'runner a-input b-input oracle-runner migrate objects seed check',
      'runner b-input backup-2 migrate objects seed check note-* oracle-runner',
      'objects',
      'runner drain objects sweep',
    ]);
  });

  test('goes to another version and back, with hooks, Jobs and CRDs', patiently, async ({ own, remotes, sides }) => {
    const from = await remotes.package(VERSIONS['1.0.0'], { version: '1.0.0' });
    const archive = await remotes.package(VERSIONS['2.0.0'], { version: '2.0.0' });
    const steps = await compareWithHelm({ own, remotes, sides }, HELM[major], { from, archive, namespace: 'oracle' });
    expect(orders(steps)).toEqual([
      'token prepare objects verify',
      'token prepare convert objects verify',
      'token prepare objects restore verify',
      'drain objects',
    ]);
    const { upgrade, rollback, uninstall } = steps;
    expect(Object.keys(rollback.jobs).sort()).toEqual(['prepare', 'restore', 'schema-1', 'verify']);
    expect(rollback.jobs.prepare[0].spec.template.spec.containers[0].image).toBe('example.com/task:1');

    const password = ({ objects }) => objects['/api/v1/namespaces/oracle/secrets/password'].generated;
    expect(password(upgrade)).toEqual({ '/data/kept': 'install', '/data/renewed': 'upgrade' });
    expect(password(rollback)).toEqual({ '/data/kept': 'install', '/data/renewed': 'install' });

    const crds = ({ objects }) => Object.values<any>(objects).filter(({ kind }) => kind === 'CustomResourceDefinition');
    const gadget = (step) => crds(step).find(({ spec }) => spec.names.kind === 'Gadget').metadata.annotations;
    expect([gadget(upgrade), gadget(rollback)]).toEqual([{ changed: 'two' }, { since: 'one' }]);
    const dial = crds(rollback).find(({ spec }) => spec.names.kind === 'Dial');
    expect(dial.spec.versions.map(({ name }) => name)).toEqual(['v1', 'v2']);
    const kindsLeft = crds(uninstall).map(({ spec }) => spec.names.kind);
    expect(new Set(kindsLeft)).toEqual(new Set(['Dial', 'Gadget', 'Gizmo', 'Novelty', 'Relic', 'Widget']));
  });
});

/** For each add-on, the values of its upgrade. */
const ADDONS = {
  'aws-ebs-csi-driver': { replicas: 3, windows: true },
  'azuredisk-csi-driver': { replicas: 2, windows: true },
  'openstack-cinder-csi': { replicas: 2, cacert: 'a CA' },
  'cert-manager': { replicas: 2 },
};

describe.each(MAJORS)('with the values of a built-in add-on, as under Helm %i', (major) => {
  const cases = Object.keys(ADDONS).flatMap((name) => CATALOG.get(name)!.map((one) => [name, one.version, one] as any));
  test.for(cases)('%s %s', patiently, async ([name, version, one], { own, remotes, sides, skip }) => {
    const [values, upgrade] = [{}, ADDONS[name]].map(
      (given) => renderAddon(name, { version, values: given }).chartValues,
    );
    const chart = { archive: archiveOf(one, skip), release: name, namespace: one.chart.namespace, values, upgrade };
    const steps = await compareWithHelm({ own, remotes, sides }, HELM[major], chart);
    const deployments = Object.values<any>(steps.upgrade.objects).filter(({ kind }) => kind === 'Deployment');
    expect(new Set(deployments.map(({ spec }) => spec.replicas))).toEqual(new Set([ADDONS[name].replicas]));
  });
});

/** `NAME.yaml` beside `NAME.tgz` may give `namespace`, `values`, `upgrade`, and in `needs` other archives' names. */
function readCase(name) {
  const file = join(FOLDER!, `${name}.yaml`);
  const given = existsSync(file) ? parse(readFileSync(file, 'utf8')) : {};
  return { archive: join(FOLDER!, `${name}.tgz`), namespace: 'oracle', ...given };
}

/** Each version of a chart in the folder is upgraded to the next. A chart's only version gets a change of values. */
function listUpgrades(folder) {
  const versions = new Map<string, string[]>();
  for (const file of readdirSync(folder).filter((name) => name.endsWith('.tgz'))) {
    const [, chart, version] = /^(.+?)-(v?\d+\.\d+\.\d+.*)\.tgz$/.exec(file) ?? [];
    if (!semver.valid(version)) throw new Error(`${file} in OUTFITTER_CHARTS is not named CHART-VERSION.tgz`);
    versions.set(chart, [...(versions.get(chart) ?? []), version].sort(semver.compare));
  }
  return [...versions].flatMap(([chart, all]) =>
    all.length === 1 ? [[chart, all[0], all[0]]] : all.slice(1).map((to, at) => [chart, all[at], to]),
  );
}

/** A line for the report, which shows how much a comparison has covered. */
function summarise([step, { order, jobs, objects }]: [string, any]) {
  const hooks = order.filter((item) => item !== 'objects');
  const crds = Object.keys(objects).filter((path) => path.includes('/customresourcedefinitions/'));
  const counts = `${hooks.length} hooks, ${Object.keys(jobs).length} Jobs, ${Object.keys(objects).length} objects`;
  return `${step}: ${counts}, of which ${crds.length} CRDs`;
}

describe.skipIf(!FOLDER).each(MAJORS)('OUTFITTER_CHARTS, as under Helm %i', (major) => {
  const upgrades = FOLDER ? listUpgrades(FOLDER) : [['a chart', 'one version', 'another']];
  test.for(upgrades)('%s from %s to %s', patiently, async ([name, from, to], { own, remotes, sides, annotate }) => {
    const change = from === to ? { upgrade: { oracleUpgrade: true } } : { from: join(FOLDER!, `${name}-${from}.tgz`) };
    const chart = { ...change, ...readCase(`${name}-${to}`) };
    const steps = await compareWithHelm({ own, remotes, sides }, HELM[major], chart, chart.needs?.map(readCase));
    expect(Object.keys(steps.upgrade.objects)).not.toEqual([]);
    await annotate(Object.entries(steps).map(summarise).join('\n'));
  });
});

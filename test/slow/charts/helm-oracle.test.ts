// The real Helm is the oracle for what a chart does on a cluster.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { CATALOG, renderAddon } from '../../support/addons.js';
import { test as base } from '../../support/fixtures.js';
import { compareWithHelm } from '../../support/helm-oracle.js';
import { startJobRunner } from '../../support/job-runner.js';
import { archiveOf } from '../../support/makers.js';
import { GENERATING, HOOKED, TEMPLATING } from '../../support/oracle-charts.js';
import { HELM } from '../../support/programs.js';
import { startAudited } from '../../support/servers.js';

const test = base.extend<any>({
  servers: [
    async ({ sandbox }, use) => {
      const [ours, helms] = await Promise.all(['ours', 'helms'].map((name) => startAudited(sandbox, name)));
      const stops = [ours, helms].map((server) => startJobRunner(server));
      await use({ ours, helms });
      for (const stop of stops) stop();
      for (const server of [ours, helms]) server.close();
    },
    { scope: 'file' },
  ],
});

const MAJORS = [3, 4].filter((major) => HELM[major]);
const FOLDER = process.env.OUTFITTER_CHARTS;
const patiently = { timeout: 400_000 };

describe.skipIf(!HELM[4]).each(MAJORS)('as under Helm %i, a chart', (major) => {
  const compare = async (context, files, values, upgrade) => {
    const archive = await context.remotes.package(files);
    return compareWithHelm(context, HELM[major], { archive, namespace: 'oracle', values, upgrade });
  };
  const dataOf = (objects, name) => objects[`/api/v1/namespaces/oracle/configmaps/${name}`].data;

  test('has subcharts, files, capabilities and a release', patiently, async ({ own, remotes, servers }) => {
    const upgrade = { level: 2, dropped: null, right: { enabled: false } };
    const { objects } = await compare({ own, remotes, servers }, TEMPLATING, { global: { region: 'south' } }, upgrade);
    expect(dataOf(objects, 'app-app')).toMatchObject({ upgrade: 'true', revision: '2', library: 'hello south' });
    expect(dataOf(objects, 'capabilities')).toMatchObject({ dropped: 'false', subresource: 'true', own: 'true' });
  });

  test('looks objects up, and generates values', patiently, async ({ own, remotes, servers }) => {
    const { objects } = await compare({ own, remotes, servers }, GENERATING, {}, { level: 2 });
    expect(dataOf(objects, 'found')).toMatchObject({ missing: '0', port: '444 int64', inTpl: 'kube-system' });
  });

  test('runs its hooks', patiently, async ({ own, remotes, servers }) => {
    const { stories } = await compare({ own, remotes, servers }, HOOKED, {}, { level: 2 });
    const names = (story) => story.map((path) => path.split('/').at(-1)).join(' ');
    expect(Object.values(stories).map(names)).toEqual([
      'runner a-input b-input oracle-runner migrate objects seed check',
      'runner b-input backup-2 migrate objects seed check note-* oracle-runner',
      'runner drain objects sweep',
    ]);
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
  test.for(cases)('%s %s', patiently, async ([name, version, one], { own, remotes, servers, skip }) => {
    const [values, upgrade] = [{}, ADDONS[name]].map(
      (given) => renderAddon(name, { version, values: given }).chartValues,
    );
    const chart = { archive: archiveOf(one, skip), release: name, namespace: one.chart.namespace, values, upgrade };
    const { objects } = await compareWithHelm({ own, remotes, servers }, HELM[major], chart);
    const deployments = Object.values<any>(objects).filter(({ kind }) => kind === 'Deployment');
    expect(new Set(deployments.map(({ spec }) => spec.replicas))).toEqual(new Set([ADDONS[name].replicas]));
  });
});

/** `NAME.yaml` beside `NAME.tgz` may give `namespace`, `values`, `upgrade`, and in `needs` other archives' names. */
function caseOf(name) {
  const file = join(FOLDER!, `${name}.yaml`);
  const given = existsSync(file) ? parse(readFileSync(file, 'utf8')) : {};
  return { archive: join(FOLDER!, `${name}.tgz`), namespace: 'oracle', upgrade: { oracleUpgrade: true }, ...given };
}

describe.skipIf(!FOLDER).each(MAJORS)('OUTFITTER_CHARTS, as under Helm %i', (major) => {
  const names = FOLDER ? readdirSync(FOLDER).flatMap((file) => /^(.*)\.tgz$/.exec(file)?.[1] ?? []) : ['no folder'];
  test.for(names)('%s', patiently, async (name, { own, remotes, servers }) => {
    const chart = caseOf(name);
    const { objects } = await compareWithHelm({ own, remotes, servers }, HELM[major], chart, chart.needs?.map(caseOf));
    expect(Object.keys(objects)).not.toEqual([]);
  });
});

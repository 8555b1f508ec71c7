// Takes one chart through its life under Outfitter on one API server and under Helm on another, and compares the two.
import { cpSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { ignoring } from '../../src/kube/errors.js';
import { differences, ownValueAt, withoutValuesAt } from '../../src/lib/json.js';
import { formatKubeconfig } from '../../src/sandbox/access.js';
import { mustRun } from './run.js';
import { eventually } from './scenario.js';

export interface ChartCase {
  archive: string;
  release?: string;
  namespace: string;
  values?: object;
  /** Laid over `values` for the upgrade. */
  upgrade: object;
}

const BOOKKEEPING = /\/secrets\/(outfitter-|sh\.helm\.release)|\/namespaces\/[^/]+$/;
const NEVER_DELETED = /\/(customresourcedefinitions|persistentvolumeclaims)\//;
const TOOL_KEYS = /^(meta\.helm\.sh|outfitter\.cluster\.x-k8s\.io)\/|^app\.kubernetes\.io\/managed-by$/;
const ALLOCATED = /^(clusterIPs?|nodePort|healthCheckNodePort|(batch\.kubernetes\.io\/)?controller-uid)$/;

/** An object without what its API server or its installer gave it. */
function contentOf(object) {
  const { name: _name, labels, annotations } = object.metadata;
  const own = (map = {}) => Object.fromEntries(Object.entries(map).filter(([key]) => !TOOL_KEYS.test(key)));
  const content = { ...object, status: undefined, metadata: { labels: own(labels), annotations: own(annotations) } };
  delete content.metadata.annotations['deprecated.daemonset.template.generation'];
  const text = JSON.stringify(content, (key, value) => (ALLOCATED.test(key) && value !== 'None' ? undefined : value));
  return JSON.parse(text.replace(/kube-api-access-\w{5}/g, 'kube-api-access'));
}

/** One API server, and what its audit log shows since the case began. */
class Side {
  offset;
  paths = new Set<string>();

  constructor(public server) {
    this.offset = statSync(server.info.auditFile).size;
  }

  /** The successful writes since the last call. */
  writes() {
    const text = readFileSync(this.server.info.auditFile).subarray(this.offset);
    const lines = text.subarray(0, text.lastIndexOf('\n') + 1);
    this.offset += lines.length;
    const writes = String(lines)
      .split('\n')
      .filter((line) => /"verb":"(create|update|patch|delete)"/.test(line) && !line.includes('dryRun'))
      .map((line) => JSON.parse(line))
      .filter(({ responseStatus, objectRef }) => responseStatus.code < 300 && objectRef.name)
      .map(({ verb, requestURI, objectRef, responseStatus }) => {
        const path = decodeURIComponent(requestURI.split('?')[0]) + (verb === 'create' ? `/${objectRef.name}` : '');
        return { path, action: verb === 'delete' ? 'delete' : responseStatus.code === 201 ? 'create' : 'update' };
      })
      .filter(({ path }) => !BOOKKEEPING.test(path));
    for (const { path } of writes) this.paths.add(path);
    return writes;
  }

  async live() {
    const all = await Promise.all([...this.paths].map(async (path) => [path, await this.server.client.get(path)]));
    return new Map<string, any>(all.filter(([, object]) => object) as any);
  }

  async cleanUp() {
    this.writes();
    for (const [path, { metadata }] of await this.live()) {
      await this.server.client
        .request('DELETE', path, { query: { propagationPolicy: 'Background' } })
        .catch(ignoring(404));
      if (metadata.finalizers)
        await this.server.client.mergePatch(path, { metadata: { finalizers: null } }).catch(ignoring(404));
    }
    for (const path of this.paths)
      await expect.poll(() => this.server.client.get(path, { metadata: 'object' })).toBeUndefined();
  }
}

/** What `helm template` shows of a chart when it is run twice: its hooks, and the names and values that it generates. */
class ChartFacts {
  hooks: any[] = [];
  generated = new Map<string, Set<string>>();
  randomNames = new Set<string>();

  learn(first: string, second: string) {
    const [documents, others] = [first, second].map((text) => text.split(/^(?=---\n# Source)/m));
    const objectsIn = (text) => parseAllDocuments(text, { uniqueKeys: false }).flatMap((one) => one.toJS() ?? []);
    documents.forEach((text, at) => {
      if (text === others[at] && !text.includes('helm.sh/hook')) return;
      const twins = objectsIn(others[at]);
      objectsIn(text).forEach((object, index) => {
        const [name, other] = [object, twins[index]].map(({ metadata }) => metadata?.name);
        if (name !== other)
          this.randomNames.add(
            name
              .split('-')
              .slice(
                0,
                name.split('-').findIndex((part, i) => part !== other.split('-')[i]),
              )
              .join('-'),
          );
        if (object.metadata?.annotations?.['helm.sh/hook'] && object.kind !== 'CustomResourceDefinition')
          this.hooks.push(object);
        const key = `${object.kind}/${this.stable(name)}`;
        const pointers = differences(object, twins[index]).map((one) => one.replace(/^\/stringData\//, '/data/'));
        this.generated.set(key, new Set([...(this.generated.get(key) ?? []), ...pointers]));
      });
    });
  }

  stable(text = '') {
    return [...this.randomNames].reduce(
      (result, prefix) => result.replace(new RegExp(`${prefix}-[-\\w]+`, 'g'), `${prefix}-*`),
      text,
    );
  }

  isHook(path) {
    const [resource, name] = this.stable(path).split('/').slice(-2);
    return this.hooks.some(
      ({ kind, metadata }) =>
        this.stable(metadata.name) === name && resource.startsWith(kind.toLowerCase().slice(0, -1)),
    );
  }

  pointersIn({ kind, metadata }) {
    return [...(this.generated.get(`${kind}/${this.stable(metadata.name)}`) ?? [])].filter(
      (one) => one !== '/metadata/name',
    );
  }

  /** Each hook as it was created, and `objects` where the rest of the chart was written or deleted. */
  story(writes, deleting = false) {
    const steps = writes.flatMap(({ path, action }) => {
      if (this.isHook(path)) return action === 'create' ? this.stable(path) : [];
      return NEVER_DELETED.test(path) || (action === 'delete') !== deleting ? [] : 'objects';
    });
    return steps.filter((step, at) => step !== 'objects' || steps[at - 1] !== step);
  }

  /** In place of a generated value stands whether it is the one in `before`. */
  view(live: Map<string, any>, before = new Map()) {
    const entries = [...live].map(([path, object]) => {
      const pointers = this.pointersIn(object);
      const state = (at) =>
        ownValueAt(object, at) === undefined
          ? 'absent'
          : ownValueAt(object, at) === ownValueAt(before.get(path), at)
            ? 'kept'
            : 'new';
      const content = JSON.parse(this.stable(JSON.stringify(contentOf(withoutValuesAt(object, pointers)))));
      return [this.stable(path), { ...content, generated: Object.fromEntries(pointers.map((at) => [at, state(at)])) }];
    });
    return Object.fromEntries(entries);
  }
}

/** Names each place where the two differ, which is shorter than a diff of some megabytes of CRDs. */
function expectSame(step, ours, helms) {
  const shown = (all, at) => JSON.stringify(ownValueAt(all, at))?.slice(0, 200);
  const found = differences(ours, helms).map(
    (at) => `${at.replaceAll('~1', '/')}: ${shown(ours, at)}, and under Helm ${shown(helms, at)}`,
  );
  expect.soft(found.slice(0, 20), step).toEqual([]);
}

/** `needs` are installed first on both servers, by Helm. Resolves to the hooks that ran, and the objects at the end of the upgrade. */
export async function compareWithHelm(
  { own, remotes, servers },
  program: string,
  chart: ChartCase,
  needs: ChartCase[] = [],
) {
  const { archive, namespace, values = {}, upgrade } = chart;
  const [ours, helms] = [new Side(servers.ours), new Side(servers.helms)];
  const helm = (server, args, { archive: file, release, namespace: where, values: given = {} }: any = chart) => {
    writeFileSync(join(remotes.folder, 'kubeconfig'), formatKubeconfig(server.info.controllerAccess));
    const name = release ?? basename(file).replace(/-v?\d+\.\d+\.\d+.*/, '');
    const target = ['uninstall', 'get'].includes(args[0]) ? [name] : [name, file, '--values=-'];
    const env = { HOME: remotes.folder, KUBECONFIG: join(remotes.folder, 'kubeconfig') };
    return mustRun(program, [...args, ...target, `--namespace=${where}`], { env, input: JSON.stringify(given) });
  };
  try {
    for (const { server } of [ours, helms]) {
      for (const one of [chart, ...needs]) {
        await server.createNamespace(one.namespace);
        await server.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } }, one.namespace);
      }
      for (const one of needs) await helm(server, ['install'], one);
    }
    const needed = new Set([...ours.writes(), ...helms.writes()].map(({ path }) => path));

    const [, name, version] = /^name: (\S+)[^]*^version: (\S+)/m.exec(await remotes.helm('show', 'chart', archive))!;
    cpSync(archive, join(remotes.folder, 'oracle', basename(archive)));
    await remotes.helm('repo', 'index', 'oracle');
    const env = { PATH: dirname(program) };
    const s = await own({
      servers: { a: ours.server, b: undefined },
      env,
      timings: { pruneGraceMs: 1, guardQuietMs: 1 },
    });
    await s.cluster();
    const release = chart.release ?? name;
    const ref = { repository: `${remotes.url}/oracle`, name, version, secretRef: await s.secretRef(remotes.access) };
    const resources = [
      { kind: 'HelmChart', name: release, namespace, chart: ref, valuesTemplate: '{{toYaml values.first}}' },
    ];
    const spec = { resources, prune: true, deletionPolicy: 'Delete' };

    const facts = new ChartFacts();
    const stories: any = {};
    const upgraded = { ...chart, values: merged(values, upgrade) };
    let before: any[] = [];
    let revision;
    for (const [step, given, layer] of [
      ['install', chart, {}],
      ['upgrade', upgraded, upgrade],
    ] as const) {
      const flags = [
        'template',
        '--skip-tests',
        '--kube-version=1.34.3',
        ...(step === 'upgrade' ? ['--is-upgrade'] : []),
      ];
      const template = () =>
        helm(helms.server, flags, given)
          .catch(() => helm(helms.server, [...flags, '--dry-run=server'], given))
          .catch(() => '');
      const first = await template();
      await s.set({ ...spec, values: { first: values, chartValues: { [release]: layer } } });
      // A value may come from the clock.
      await sleep(1000);
      facts.learn(first, await template());
      await helm(helms.server, [step], given);
      const hooks = await helm(helms.server, ['get', 'hooks']);
      facts.learn(hooks, hooks);
      revision = await eventually(async () => {
        const { status } = await s.until('Applied', { type: 'Applied', timeout: 0 });
        await s.until('Pruned', { type: 'Pruned', timeout: 0 });
        expect(status.appliedRevision).not.toBe(revision);
        return status.appliedRevision;
      }, 90_000);
      stories[step] = facts.story(ours.writes());
      expect.soft(stories[step], `the hooks of the ${step}`).toEqual(facts.story(helms.writes()));
      const live = await Promise.all([ours.live(), helms.live()]);
      expectSame(`the objects after the ${step}`, facts.view(live[0], before[0]), facts.view(live[1], before[1]));
      before = live;
    }

    // From here on there is no helm and no repository.
    env.PATH = remotes.folder;
    remotes.down = true;
    const repairable = [...before[0].keys()].filter(
      (path) => !facts.isHook(path) && !needed.has(path) && !NEVER_DELETED.test(path) && !path.includes('/jobs/'),
    );
    const victims = new Set([...repairable.filter((path) => path.includes('/secrets/')), ...repairable.slice(-2)]);
    await s.restart('SIGKILL');
    for (const path of victims) await ours.server.client.request('DELETE', path);
    for (const path of victims)
      await expect.poll(() => ours.server.client.get(path, { metadata: 'object' })).toBeDefined();
    await s.until('NoDrift', { type: 'Drifted' });
    await s.until('Applied', { type: 'Applied' });
    const repaired = await ours.live();
    const contents = (live) =>
      Object.fromEntries(
        [...live].map(([path, one]) => [
          path,
          [contentOf(one), victims.has(path) || one.metadata.generation || one.metadata.resourceVersion],
        ]),
      );
    expectSame('the objects after a restart and a repair', contents(repaired), contents(before[0]));
    expect
      .soft(
        facts.story(ours.writes()).filter((step) => step !== 'objects'),
        'the hooks of a restart',
      )
      .toEqual([]);

    await Promise.all([s.remove(), helm(helms.server, ['uninstall'], { ...chart, release })]);
    stories.uninstall = facts.story(ours.writes(), true);
    expect.soft(stories.uninstall, 'the hooks of the uninstall').toEqual(facts.story(helms.writes(), true));
    const leftOn = async (side) =>
      [...(await side.live()).keys()]
        .filter((path) => !NEVER_DELETED.test(path))
        .map((path) => facts.stable(path))
        .sort();
    expect.soft(await leftOn(ours), 'what the uninstall leaves').toEqual(await leftOn(helms));
    expect
      .soft(
        (await ours.server.list('Secret', 'kube-system')).filter(({ metadata }) => metadata.name.includes(s.namespace)),
      )
      .toEqual([]);
    expect.soft((await s.events()).filter(({ type }) => type === 'Warning').map(({ message }) => message)).toEqual([]);
    expect.soft(s.controller.errors()).toEqual([]);
    await s.controller.stop('SIGKILL');
    return { stories, objects: facts.view(before[0]) };
  } finally {
    await Promise.all([ours.cleanUp(), helms.cleanUp()]);
    for (const { server } of [ours, helms]) {
      for (const { metadata } of await server.list('Secret', undefined, 'owner=helm'))
        await server.delete('Secret', metadata.name, metadata.namespace);
    }
  }
}

function merged(base, over) {
  const isMap = (value) => value?.constructor === Object;
  const entries = Object.entries(over).map(([key, value]) => [
    key,
    isMap(value) && isMap(base[key]) ? merged(base[key], value) : value,
  ]);
  return { ...base, ...Object.fromEntries(entries) };
}

import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { changesBetween } from '../../../src/revisions/changes.js';
import { decodeRevision, encodeRevision } from '../../../src/revisions/format.js';
import { RevisionReader } from '../../../src/revisions/reader.js';
import { readCatalog } from '../../../src/sources/catalog/format.js';
import { DataObjects } from '../../../src/sources/data/data-objects.js';

const CHART = { repository: 'https://example.com', name: 'app', version: '1.0.0' };
const ADDONS = {
  'agent/addon.yaml': `{name: agent, description: An agent, values: {level: 1}, valuesSchema: {type: object},
    ignoreFields: [{paths: [/spec/replicas]}],
    versions: [{version: 1.0.0, kubernetes: 1.33.x}, {version: 1.1.0, values: {level: 2}, templates: next}]}`,
  'agent/templates/a.yaml': 'a',
  'agent/templates/deep/b.yaml.hbs': 'b',
  'agent/next/a.yaml': 'c',
  'charted/addon.yaml': `{name: charted, description: A chart, chart: {repository: "https://example.com", name: app, namespace: apps},
    versions: [{version: 1.0.0}, {version: 2.0.0, chart: {releaseName: two, valuesTemplate: "b: 2"}}]}`,
  'charted/values.yaml.hbs': 'a: 1',
};
const OBJECTS = {
  ConfigMap: { data: { 'b.yaml': 'two', 'a.yaml': 'one' }, binaryData: { 'c.yaml': btoa('three') } },
  Secret: { metadata: {}, type: 'addons.cluster.x-k8s.io/resource-set', data: { 'a.yaml': btoa('secret') } },
};
const SOURCE = { kind: 'ConfigMap', name: 'a' };

function read(spec, { objects = OBJECTS as any, absence = undefined as any, addons = ADDONS, status = {} } = {}) {
  const collection = (kind): any => ({ get: async ({ name }) => (name === 'gone' ? undefined : objects[kind]) });
  const files = new Map(Object.entries(addons).map(([path, text]) => [path, Buffer.from(text)]));
  const reader = new RevisionReader({
    objects: new DataObjects({ ConfigMap: collection('ConfigMap'), Secret: collection('Secret') }, undefined, absence),
    catalogs: { read: async () => readCatalog(files, DEFAULT_LIMITS) },
    charts: { get: async (): Promise<any> => ({ digest: 'archive' }) },
    storedCharts: { read: async () => [] },
  });
  return reader.read({ metadata: { namespace: 'n' }, spec: { resources: [SOURCE], ...spec }, status } as any, () => {});
}

const entry = (resource) => ({ resources: [resource] });
const values = (source) => ({ valuesFrom: [source] });

// If one of these ids changed, upgrading Outfitter would start a rollout of every such set.
test.for([
  ['a ConfigMap', {}, 'f71a30d383'],
  ['a ConfigMap of templates', entry({ ...SOURCE, template: true }), 'a7dea76433'],
  ['a missing ConfigMap', entry({ ...SOURCE, name: 'gone' }), '4ebd0c8aca'],
  ['a Secret', entry({ kind: 'Secret', name: 'a' }), '3ac9ba4941'],
  ['an Addon of manifests', entry({ kind: 'Addon', name: 'agent', version: '1.x' }), '58e85b3f06'],
  ['an Addon with a chart', entry({ kind: 'Addon', name: 'charted', version: '*' }), '55f0271d7c'],
  ['an Addon without hooks', entry({ kind: 'Addon', name: 'charted', version: '*', hooks: 'Skip' }), '73716d5262'],
  ['a HelmChart', entry({ kind: 'HelmChart', name: 'a', chart: CHART, valuesTemplate: 'a: 1' }), '49e686fadc'],
  ['values from a ConfigMap', values({ ...SOURCE, from: 'Set' }), '816dff1b84'],
  ['values from a Secret', values({ kind: 'Secret', name: 'a', from: 'Set', as: 'cloud' }), '91b87d4b01'],
  ['optional values that are missing', values({ ...SOURCE, name: 'gone', from: 'Set', optional: true }), 'dd46abeaaa'],
  ['values for each cluster', values({ kind: 'Secret', name: '{{cluster.name}}' }), '7bcd9736bb'],
])('the id of a revision with %s never changes', async ([, spec, id]) => {
  expect((await read(spec)).id).toBe(id);
});

test.for([
  ['a Secret', entry({ kind: 'Secret', name: 'a' })],
  ['values from a Secret', values({ kind: 'Secret', name: 'a', from: 'Set' })],
])('the id of a revision with %s is salted, unless its status has the plain one', async ([, spec]) => {
  const withUid = (uid) => ({ ...OBJECTS, Secret: { ...OBJECTS.Secret, metadata: { uid } } });
  const { id: plain } = await read(spec);
  const salted = await Promise.all(['one', 'two'].map((uid) => read(spec, { objects: withUid(uid) })));
  expect(new Set([plain, ...salted.map(({ id }) => id)]).size).toBe(3);
  expect((await read(spec, { objects: withUid('one'), status: { revision: plain } })).id).toBe(plain);
});

test('the id does not depend on which clusters get the revision, or when', async () => {
  const targeting = { clusterSelector: {}, namespaceSelector: {}, rollout: {}, deletionGuard: {}, suspend: true };
  expect((await read({ ...targeting, overrides: { patches: false } })).id).toBe((await read({})).id);
});

test("the id depends on an add-on's substitute", async () => {
  const idWith = async (field) => {
    const addons = { ...ADDONS, 'agent/addon.yaml': ADDONS['agent/addon.yaml'].replace('{', `{${field}`) };
    return (await read(entry({ kind: 'Addon', name: 'agent', version: '1.x' }), { addons })).id;
  };
  const ids = await Promise.all(['', 'substitute: {},', 'substitute: {a: b},'].map(idWith));
  expect(new Set(ids).size).toBe(3);
});

test('the id does not depend on the wording of a problem', async () => {
  const spec = { ...entry({ ...SOURCE, name: 'gone' }), ...values({ ...SOURCE, name: 'gone', from: 'Set' }) };
  const reworded = await read(spec, { absence: () => 'is absent' });
  expect(reworded).toMatchObject({
    id: (await read(spec)).id,
    valuesFrom: [{ message: 'valuesFrom: ConfigMap gone is absent' }],
  });
});

test('a revision is stored without origins, and still compares with a live one', async () => {
  const resources = [
    SOURCE,
    { kind: 'Addon', name: 'agent', version: '1.x' },
    { kind: 'Addon', name: 'charted', version: '*' },
    { kind: 'HelmChart', name: 'a', chart: CHART, valuesTemplate: 'a: 1' },
  ];
  const spec = { strategy: 'Reconcile', resources };
  const live = await read(spec);
  expect(encodeRevision(live)).not.toContain('origin');
  const stored: any = decodeRevision(encodeRevision(live));
  expect(changesBetween(stored, live)).toEqual([]);
  const { 'b.yaml': text, ...data } = OBJECTS.ConfigMap.data;
  const objects = { ConfigMap: { ...OBJECTS.ConfigMap, data: { ...data, 'bb.yaml': text } } };
  expect(changesBetween(stored, await read(spec, { objects }))).toEqual(['ConfigMap a']);
});

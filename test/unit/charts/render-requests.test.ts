// What a chart's render costs in each case: the reads of the workload cluster and the calls of Helm, in their order.
import { expect, test } from 'vitest';
import { chartKey } from '../../../src/api/chart.js';
import { newProblem } from '../../../src/api/reasons.js';
import { findChartTraits } from '../../../src/charts/helm/traits.js';
import { ChartRenderer } from '../../../src/charts/release/renderer.js';
import { chartInputDigest } from '../../../src/manifests/job.js';

const SET = { namespace: 'team', name: 'mine' };
const entry = { kind: 'HelmChart', name: 'app' };
const ref = { repository: 'oci://charts.example', name: 'app', version: '1.0.0' };
const REQUEST: any = { entry, ref, place: 'HelmChart app', release: 'app', namespace: 'net', values: '{}' };
const CHART = { digest: 'sha256:chart', traits: findChartTraits(new Map()) };

const current = (id) => ({
  id,
  revision: 1,
  name: 'app',
  namespace: 'net',
  source: chartKey(ref),
  chart: CHART.digest,
  input: chartInputDigest(CHART.digest, REQUEST),
});
const STALE = { ...current('stale'), input: 'other values' };
const installed = (render?) => ({ set: SET, objects: [], releases: [{ entry, objects: [], digest: 'done', render }] });
const OTHER_SET = {
  set: { ...SET, name: 'other' },
  objects: [],
  releases: [{ entry, objects: [], render: current('theirs'), run: { event: 'install' } }],
};

async function stepsOfRender({ inventory = { set: SET, objects: [] }, peers = [], helmRevision, plainFailure }: any) {
  const steps: string[] = [];
  const step = async (name, result) => {
    steps.push(name);
    return result;
  };
  const helmSecrets = helmRevision ? [{ metadata: { name: 'helm', labels: { version: helmRevision } } }] : [];
  const connection = {
    version: 'v1.34.0',
    discovery: { everything: () => step('discovery', ['v1']) },
    client: {
      list: (path) => (path.endsWith('/secrets') ? step("Helm's releases", { items: helmSecrets }) : { items: [] }),
      get: () => step("Helm's last release", undefined),
    },
  };
  const store = {
    inventory,
    isOf: () => true,
    readPeers: () => step('other inventories', { inventories: peers }),
    renders: { read: (_set, id) => step(`read ${id}`, id === 'lost' ? undefined : { files: [] }), offer() {} },
  };
  const helm = {
    render: (_chart, _request, { mode, revision }) =>
      step(`helm ${mode ?? revision}`, (mode && plainFailure) ?? { files: [], input: 'input' }),
  };
  const renderer = new ChartRenderer({ charts: { get: async () => CHART }, helm } as any);
  const job: any = {
    set: { metadata: SET, spec: {} },
    cluster: { metadata: { uid: 'cluster' } },
    connection,
    live: { connection, store },
    revision: { id: 'now' },
  };
  await renderer.render(REQUEST, job);
  return steps;
}

const FAILURE = newProblem('RenderFailed', 'the chart fails');
const LAST_GOOD = { revision: 'now', releases: [{ entry, render: current('good') }] };

test.for([
  ['its own render', { inventory: installed(current('own')) }, ['read own']],
  ['the last good render', { inventory: { ...installed(STALE), good: LAST_GOOD } }, ['read good']],
  ["another set's render", { peers: [OTHER_SET] }, ['other inventories', 'read theirs']],
  ['an install', {}, ['other inventories', "Helm's releases", 'discovery', 'helm 1']],
  ['an upgrade', { inventory: installed(STALE) }, ['other inventories', 'discovery', 'helm 2']],
  [
    'a render whose Secret is lost',
    { inventory: installed(current('lost')) },
    ['read lost', 'other inventories', 'discovery', 'helm 2'],
  ],
  [
    'a release that the set has orphaned',
    { inventory: { ...installed(current('own')), released: true } },
    ['other inventories', "Helm's releases", 'discovery', 'helm 1'],
  ],
  [
    'a takeover',
    { helmRevision: '4' },
    ['other inventories', "Helm's releases", "Helm's last release", 'discovery', 'helm 5'],
  ],
  ['a render as before', { inventory: installed() }, ['other inventories', 'discovery', 'helm plain']],
  [
    'a render as before that fails for now',
    { inventory: installed(), plainFailure: { ...FAILURE, retry: 'backoff' } },
    ['other inventories', 'discovery', 'helm plain'],
  ],
  [
    'a render as before that fails for good',
    { inventory: installed(), plainFailure: FAILURE },
    ['other inventories', 'discovery', 'helm plain', 'discovery', 'helm 2'],
  ],
])('the steps for %s', async ([, cluster, steps]) => {
  expect(await stepsOfRender(cluster)).toEqual(steps);
});

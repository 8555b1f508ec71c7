// What goes wrong around the controller. A fault that lasts resolves to the function that ends it.
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring } from '../../../src/kube/errors.js';
import { base64, eventually } from '../scenario.js';
import { secondManagement } from '../second-management.js';

export async function cut({ tcp }, ms) {
  tcp.mode = 'reset';
  tcp.cut();
  await sleep(ms);
  tcp.mode = 'pass';
}

/** Answers one request with a 500: the one after `skipped` others, before or after the server has acted on it. */
export function failOneRequest({ http }, skipped, hasActed) {
  let seen = 0;
  const strike = (_request, response) => seen++ === skipped && response.writeHead(500).end('{}');
  Object.assign(http, { intercept: hasActed ? undefined : strike, tamper: hasActed ? strike : undefined });
}

export function failNoRequest({ http }) {
  Object.assign(http, { intercept: undefined, tamper: undefined });
}

/** Gives each of the clusters the kubeconfig of the other. */
export async function swapKubeconfigs(s, links, clusters) {
  const point = (to) => Promise.all(clusters.map((cluster) => s.kubeconfig(links[to(cluster)].tcp.access, cluster)));
  await point((cluster) => (cluster === 'a' ? 'b' : 'a'));
  return () => point((cluster) => cluster);
}

export async function mistypeShard(s, cluster) {
  const label = (shard) =>
    s.patch('Cluster', cluster, { metadata: { labels: { 'outfitter.cluster.x-k8s.io/shard': shard } } });
  await label('mistyped');
  return () => label(null);
}

export async function damageInventory(s, set, cluster) {
  const where = ['Secret', s.inventoryName(set), 'kube-system'];
  const { metadata, data } = (await s[cluster].get(...where)) ?? {};
  const damage = {
    metadata: { resourceVersion: metadata?.resourceVersion },
    data: { 'record.json.gz': base64('junk') },
  };
  const isDamaged = data && (await s[cluster].patch(...where, damage).catch(ignoring(404, 409)));
  return () => isDamaged && s[cluster].patch(...where, { data });
}

/** The server `b` plays a copy of the management cluster, which has the set `anchor` as it was before `edit`. */
export async function runSecondManagement(s, edit) {
  const isCopied = ({ kind, metadata }) => kind === 'Cluster' || /kubeconfig|anchor/.test(metadata.name);
  const copy = await secondManagement(s, s.b, isCopied);
  await edit();
  await copy.start();
  await eventually(async () => {
    const bindings = await s.b.list('AddonBinding', s.namespace);
    if (!bindings.some(({ status }) => status)) throw new Error('the second controller has not reported');
  }).catch(async (error) => {
    await copy.stop();
    throw error;
  });
  return () => copy.stop();
}

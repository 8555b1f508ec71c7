// Compares the clusters and the bindings with the desired state.
import { expect } from 'vitest';
import { sameJson } from '../../../src/lib/json.js';
import { condition } from '../scenario.js';
import { contentOf, objectOf } from './desired.js';

/** What one cluster has, and what its bindings say. */
export async function look(s, desired, cluster) {
  const selector = `cluster.x-k8s.io/cluster-name=${s.name(cluster)}`;
  const [bindings, ...lists] = await Promise.all([
    s.management.list('AddonBinding', s.namespace, selector),
    ...['ConfigMap', 'DaemonSet'].map((kind) => s[cluster].list(kind, s.id)),
  ]);
  const live = new Map<string, any>(lists.flat().map((object) => [object.metadata.name, object]));
  const has = (name, data) => sameJson(live.get(name)?.data, data);
  const hasVersion = ([name, version]) => sameJson(contentOf(objectOf(name, version)), contentOf(live.get(name)));
  /** For each set that is to be bound: whether the cluster has all that it wants. */
  const isRight = Object.fromEntries(
    desired.on(cluster).map(({ set, all }) => [set, Object.entries(all).every(hasVersion)]),
  );
  if (!desired.isOver) isRight.anchor = has('anchor', { cluster: s.name(cluster), version: `v${desired.anchor}` });
  if (!desired.isOver && desired.labelled[cluster]) isRight.once = true;
  if (desired.hasChart(cluster))
    isRight.chart = ['settings', 'hook-done'].every((name) => has(name, { level: `l${desired.level}` }));
  const short = ({ spec }) => spec.setName.slice(s.id.length + 1);
  const ready = Object.fromEntries(bindings.map((binding) => [short(binding), condition(binding)]));
  return { cluster, live, isRight, ready };
}

export function falselyReady({ cluster, isRight, ready }) {
  return Object.keys(isRight).flatMap((set) =>
    !isRight[set] && ready[set]?.status === 'True' ? `${set} on ${cluster}` : [],
  );
}

/** `untouched` has the objects that no set may write, as they were made. */
export async function checkAtRest(s, desired, { cluster, live, isRight, ready }, untouched) {
  const wanted = desired.wanted(cluster);
  expect(
    [...wanted.keys()].filter((name) => !live.has(name)),
    `missing on ${cluster}`,
  ).toEqual([]);
  for (const { metadata } of untouched)
    expect(live.get(metadata.name).metadata.resourceVersion, `the foreign ${metadata.name}`).toBe(
      metadata.resourceVersion,
    );
  expect(live.get('found')?.data.theirs, `the found object on ${cluster}`).toBe('kept');
  for (const [name, versions] of wanted) {
    expect(
      versions.map((version) => contentOf(objectOf(name, version))),
      `${name} on ${cluster}`,
    ).toContainEqual(contentOf(live.get(name)));
    expect(live.get(name).metadata.labels).toEqual({ 'outfitter.cluster.x-k8s.io/managed': 'true' });
  }
  // Only the pruning sets share objects. One that lacks its content has a Conflict, and so may not prune yet.
  const rivals = desired.on(cluster).flatMap(({ set }) => (isRight[set] ? [] : set));
  const allowed = new Set([...wanted.keys(), 'existing', 'lookalike', 'found', 'anchor', 'hook-done']);
  if (desired.hasChart(cluster)) allowed.add('settings');
  for (const set of rivals)
    for (const { name, dropped } of (await s.inventory(set, s[cluster])).objects) if (dropped) allowed.add(name);
  expect(
    [...live.keys()].filter((name) => !allowed.has(name)),
    `leaked on ${cluster}`,
  ).toEqual([]);
  const sets = Object.keys(isRight);
  expect(
    sets.filter((set) => !isRight[set]),
    `wrong on ${cluster}`,
  ).toEqual(rivals);
  const reasons = Object.fromEntries(Object.entries<any>(ready).map(([set, found]) => [set, found?.reason]));
  expect(reasons, `on ${cluster}: ${JSON.stringify(ready)}`).toEqual(
    Object.fromEntries(sets.map((set) => [set, isRight[set] ? 'Applied' : 'Conflict'])),
  );
}

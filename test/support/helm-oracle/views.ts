// Brings what happened on a server into a form that is equal on both if Outfitter and Helm did the same.
import { expect } from 'vitest';
import { differences, ownValueAt, sameJson, withoutValuesAt } from '../../../src/lib/json.js';
import type { ChartFacts } from './chart-facts.js';
import { isNeverDeleted, isOwnersMark } from './intended.js';
import type { Objects, Write } from './side.js';

const ALLOCATED = /^(clusterIPs?|nodePort|healthCheckNodePort|(batch\.kubernetes\.io\/)?controller-uid)$/;

/** An object without what its API server or its installer gave it. */
export function contentOf(object) {
  const { labels, annotations } = object.metadata;
  const unmarked = (map = {}) => Object.fromEntries(Object.entries(map).filter(([key]) => !isOwnersMark(key)));
  const metadata = { labels: unmarked(labels), annotations: unmarked(annotations) };
  delete metadata.annotations['deprecated.daemonset.template.generation'];
  const text = JSON.stringify({ ...object, status: undefined, metadata }, (key, value) =>
    ALLOCATED.test(key) && value !== 'None' ? undefined : value,
  );
  return JSON.parse(text.replace(/kube-api-access-\w{5}/g, 'kube-api-access'));
}

function fixedContent(facts: ChartFacts, object) {
  const content = contentOf(withoutValuesAt(object, facts.generatedPointers(object)));
  return JSON.parse(facts.withoutRandomNames(JSON.stringify(content)));
}

/**
 * The objects after the last step of `history`, by path. In place of a generated value stands the first step that had
 * it, so a rollback must bring back the very password of the install.
 */
export function viewObjects(facts: ChartFacts, history: Map<string, Objects>) {
  const steps = [...history];
  const entries = [...steps.at(-1)![1]].map(([path, object]) => {
    const origin = (pointer) => {
      const value = ownValueAt(object, pointer);
      if (value === undefined) return 'absent';
      return steps.find(([, objects]) => sameJson(ownValueAt(objects.get(path), pointer), value))![0];
    };
    const generated = Object.fromEntries(facts.generatedPointers(object).map((pointer) => [pointer, origin(pointer)]));
    return [facts.withoutRandomNames(path), { ...fixedContent(facts, object), generated }];
  });
  return Object.fromEntries(entries);
}

/** Each run of each Job, by its name. This shows the content of a hook that is gone once its step has ended. */
export function viewJobs(facts: ChartFacts, jobs: any[]) {
  const runs: Record<string, any[]> = {};
  for (const job of jobs) {
    // Outfitter gives a hook its TTL once it has ended. `viewObjects` compares that.
    const content = withoutValuesAt(fixedContent(facts, job), ['/spec/ttlSecondsAfterFinished']);
    (runs[facts.withoutRandomNames(job.metadata.name)] ??= []).push(content);
  }
  return runs;
}

/** Each hook as it was created, and `objects` where the rest of the chart was written or, in an uninstall, deleted. */
export function viewOrder(facts: ChartFacts, writes: Write[], isUninstall = false) {
  const order = writes.flatMap(({ path, action }) => {
    if (facts.isHook(path)) return action === 'create' ? facts.withoutRandomNames(path) : [];
    return isNeverDeleted(path) || (action === 'delete') !== isUninstall ? [] : 'objects';
  });
  return order.filter((item, at) => item !== 'objects' || order[at - 1] !== item);
}

/** Names each place where the two differ, which is shorter than a diff of some megabytes of CRDs. */
export function expectSame(what: string, ours, expected) {
  const shown = (all, pointer) => JSON.stringify(ownValueAt(all, pointer))?.slice(0, 120);
  const found = differences(ours, expected).map(
    (pointer) => `${pointer.replaceAll('~1', '/')}: ${shown(ours, pointer)}, expected ${shown(expected, pointer)}`,
  );
  expect.soft(found.slice(0, 20), what).toEqual([]);
}

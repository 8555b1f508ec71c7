import { setImmediate as settled, setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { DOWNLOAD_RULES, FairSlots, RUN_RULES } from '../../../src/runtime/fair-slots.js';

/** Each name is `namespace host`, and may have a third word. */
function downloads(names: string[]) {
  const slots = new FairSlots(4, DOWNLOAD_RULES);
  const running = new Map<string, () => void>();
  const add = (name: string): void => {
    const [namespace = '', host = ''] = name.split(' ');
    void slots.run({ namespace, host }, () => new Promise<void>((resolve) => running.set(name, resolve)));
  };
  names.forEach(add);
  const finish = (name: string): void => (running.get(name)!(), void running.delete(name));
  return { add, finish, running: () => settled().then(() => [...running.keys()]) };
}

test.for([
  ['a host gets half', ['a x', 'b x', 'c x', 'd y'], ['a x', 'b x', 'd y']],
  ['a namespace leaves one', ['a v', 'a w', 'a x', 'a y', 'b z'], ['a v', 'a w', 'a x', 'b z']],
  ['no more than all', ['a v', 'b w', 'c x', 'd y', 'e z'], ['a v', 'b w', 'c x', 'd y']],
] as [string, string[], string[]][])('%s', async ([, asked, started]) => {
  expect(await downloads(asked).running()).toEqual(started);
});

test('whoever has held a slot goes behind one who came later', async () => {
  const { add, finish, running } = downloads(['a v', 'b w', 'c x', 'd y', 'a v again']);
  await sleep(20);
  add('e z');
  finish('a v');
  expect(await running()).toEqual(['b w', 'c x', 'd y', 'e z']);
});

test("a set's runs of Helm take half of the slots, and a new cluster's goes first", async () => {
  const slots = new FairSlots(4, RUN_RULES);
  const running = new Map<string, () => void>();
  const add = (set, name, priority = 0) =>
    void slots.run({ set, priority }, () => new Promise<void>((resolve) => running.set(name, resolve)));
  for (const name of ['one', 'two', 'three', 'four']) add('runaway', name);
  add('runaway', 'new cluster', 1);
  add('other', 'other');
  await settled();
  expect([...running.keys()]).toEqual(['one', 'two', 'other']);
  for (const name of ['one', 'other']) running.get(name)!();
  await settled();
  expect([...running.keys()].slice(3)).toEqual(['new cluster']);
});

test("a render's second run goes before the first of one that began later", async () => {
  const slots = new FairSlots(1, RUN_RULES);
  const order: number[] = [];
  await Promise.all([0, 2, 1].map((begunAt) => slots.run({ set: 'a', begunAt }, async () => order.push(begunAt))));
  expect(order).toEqual([0, 1, 2]);
});

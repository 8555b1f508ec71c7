import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { sha256 } from '../../../src/lib/json.js';
import { BARE_JOB } from '../../../src/manifests/job.js';
import { Renderer } from '../../../src/render/renderer.js';
import { TaskReceiver, TaskSender } from '../../../src/render/transfer.js';
import { CLUSTER } from '../../support/render.js';

const LARGE = 'x'.repeat(100_000);
const file = (name, value, template) => {
  const text = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  a: ${value}\n`;
  return { place: name, text, digest: sha256(text), template };
};
const jobFor = (name): any => ({
  ...BARE_JOB,
  sources: [
    {
      entry: { kind: 'ConfigMap', name: 'a' },
      files: [file('large', LARGE, false), file('own', '{{cluster.name}}', true)],
    },
  ],
  inputs: { cluster: { ...CLUSTER, metadata: { ...CLUSTER.metadata, name } } },
});

test('a large file and its object cross between the threads once, and again for a new thread or another set', async () => {
  const renderer = new Renderer({ limits: DEFAULT_LIMITS, now: () => 0 });
  const sender = new TaskSender();
  let receiver = new TaskReceiver();
  const crossings = async (set, cluster) => {
    const sizes: number[] = [];
    const crossed = (value) => (
      sizes.push(Math.floor(JSON.stringify(value).length / LARGE.length)),
      structuredClone(value)
    );
    const { result } = await sender.render(set, jobFor(cluster), async (task) =>
      crossed(receiver.answer(crossed(task), (job) => renderer.render(job))),
    );
    expect(result).toEqual(renderer.render(jobFor(cluster)));
    return sizes;
  };
  expect(await crossings('set', 'east')).toEqual([1, 1]);
  expect(await crossings('set', 'west')).toEqual([0, 0]);
  expect(await crossings('other', 'west')).toEqual([0, 1]);
  receiver = new TaskReceiver();
  expect(await crossings('set', 'north')).toEqual([0, 0, 1, 0]);
});

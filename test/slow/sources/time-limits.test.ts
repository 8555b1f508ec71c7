import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { writeTree } from '../../support/remotes.js';
import { configMap, manifests } from '../../support/scenario.js';

const LIMIT_MS = 10_000;

/** Stops the controller for longer than the limit. */
async function freeze({ controller }) {
  controller.signal('SIGSTOP');
  await sleep(LIMIT_MS + 500);
  controller.signal('SIGCONT');
}

test.for([
  ['--max-render-ms', '--max-template-ms'],
  ['--max-template-ms', '--max-render-ms'],
])('a render that passes %s because the controller was frozen is tried again', async ([flag, other], { own }) => {
  const s = await own({ flags: [`${flag}=${LIMIT_MS}`, `${other}=600000`] });
  const busy = '{{#each @root.values.list}}'.repeat(3) + '{{/each}}'.repeat(3);
  await Promise.all([s.source(`${manifests(configMap('addon'))}${busy}`), s.cluster()]);
  await s.set({ resources: [s.ref('source', { template: true })], values: { list: Array(170).fill(0) } });
  await s.untilSet('Progressing');
  // The inventory is read just before the render, which keeps a thread busy for far longer than this pause.
  await expect.poll(() => s.a.requests(s.inventoryName()), { interval: 20 }).not.toEqual([]);
  await sleep(200);
  expect(await s.live('ConfigMap', 'addon')).toBeUndefined();
  await freeze(s);
  await s.until('Applied');
  expect(s.controller.errors()).toEqual([]);
});

/** A set of one chart, under a controller whose `helm template` runs a line of shell first. */
async function withHelm(own, remotes, line, flags: string[] = []) {
  writeTree(remotes.folder, { 'bin/none': null });
  const script = `#!/bin/sh\nHERE=${remotes.folder}\nif [ "$1" = template ]; then echo >>$HERE/runs; ${line}; fi\nexec ${HELM[4]} "$@"\n`;
  writeFileSync(join(remotes.folder, 'bin/helm'), script, { mode: 0o755 });
  const s = await own({ flags, env: { PATH: `${remotes.folder}/bin:${process.env.PATH}` } });
  const published = await remotes.publish({ 'templates/a.yaml': manifests(configMap('addon')) });
  const chart = { ...published, secretRef: await s.secretRef(remotes.access) };
  await Promise.all([s.cluster(), s.set({ resources: [{ kind: 'HelmChart', name: 'app', chart }] })]);
  const runs = join(remotes.folder, 'runs');
  s.runs = () => (existsSync(runs) ? readFileSync(runs).length : 0);
  return s;
}

test.skipIf(!HELM[4])('helm is run again after the controller was frozen past its limit', async ({ own, remotes }) => {
  const s = await withHelm(own, remotes, '[ -e $HERE/go ] || sleep 60', [`--max-render-ms=${LIMIT_MS}`]);
  await expect.poll(s.runs).toBe(1);
  writeTree(remotes.folder, { go: '' });
  await freeze(s);
  await s.until('Applied');
  expect(s.runs()).toBe(2);
});

test.skipIf(!HELM[4])('helm is run again after it was killed from outside', async ({ own, remotes }) => {
  const s = await withHelm(own, remotes, '[ -e $HERE/go ] || kill -KILL $$');
  await s.until('RenderFailed', { message: 'helm ended with SIGKILL' });
  writeTree(remotes.folder, { go: '' });
  await s.until('Applied');
});

import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { expectDemoOutput } from '../../support/demo.js';
import { kubectlPath, OUTFITTER } from '../../support/paths.js';
import { launch, mustRun } from '../../support/run.js';

const patiently = { timeout: 200_000 };

/** The demo in a process group and a temporary folder of its own, by which its processes can be told. */
function startDemo(...flags) {
  const folder = mkdtempSync(join(tmpdir(), 'outfitter-demo-'));
  const demo = launch(process.execPath, [OUTFITTER, 'demo', ...flags], {
    env: { ...process.env, TMPDIR: folder },
    detached: true,
  });
  onTestFinished(() => (demo.child.kill('SIGKILL'), rmSync(folder, { recursive: true, force: true, maxRetries: 10 })));
  const processes = async () =>
    (await mustRun('ps', ['-A', '-ww', '-o', 'args'])).split('\n').filter((line) => line.includes(folder));
  return { ...demo, folder, processes, pressCtrlC: () => process.kill(-demo.child.pid!, 'SIGINT') };
}

test(
  '--keep shows the result, serves kubectl until Ctrl-C, and then leaves nothing',
  { timeout: 300_000 },
  async () => {
    const demo = startDemo('--keep');
    await expect.poll(() => demo.output.stdout, patiently).toContain('Ctrl-C');
    expectDemoOutput(demo.output.stdout);
    const kubeconfig = /^west +(\S+kubeconfig)$/m.exec(demo.output.stdout)![1];
    const args = ['--kubeconfig', kubeconfig, '--cache-dir', `${kubeconfig}-cache`, 'get', 'daemonsets', '-A'];
    expect(await mustRun(await kubectlPath(), args)).toContain('kube-flannel-ds');
    demo.pressCtrlC();
    expect((await demo.ended).code).toBe(0);
    expect([await demo.processes(), readdirSync(demo.folder)]).toEqual([[], []]);
  },
);

test('Ctrl-C while the servers start leaves nothing', async () => {
  const demo = startDemo();
  await expect.poll(async () => (await demo.processes()).join(), patiently).toContain('kube-apiserver');
  demo.pressCtrlC();
  expect(await demo.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('Interrupted') });
  expect([await demo.processes(), readdirSync(demo.folder)]).toEqual([[], []]);
});

test('even SIGKILL leaves no process', async () => {
  const demo = startDemo();
  await expect.poll(async () => (await demo.processes()).join(), patiently).toContain('kube-apiserver');
  demo.child.kill('SIGKILL');
  await expect.poll(() => demo.processes()).toEqual([]);
});

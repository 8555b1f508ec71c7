import { mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { formatKubeconfig } from '../../src/sandbox/access.js';
import { OUTFITTER } from './paths.js';
import { PROGRAMS_PATH } from './programs.js';
import { launch } from './run.js';

/** Runs the built controller as a process of its own. With no `access` it gets no --kubeconfig. */
export async function startController(
  access,
  { flags = [], env = {}, ready = true, program = OUTFITTER, nodeFlags = [] }: any = {},
) {
  const folder = mkdtempSync(join(tmpdir(), 'outfitter-controller-'));
  const kubeconfig = join(folder, 'kubeconfig');
  if (access) writeFileSync(kubeconfig, formatKubeconfig(access));
  const args = [
    ...nodeFlags,
    program,
    'controller',
    '--log-level=debug',
    ...flags,
    '--health-addr=127.0.0.1:0',
    '--metrics-addr=127.0.0.1:0',
  ];
  // Only PATH is inherited, so that the controller cannot find a cluster that the test did not start.
  const { child, output, ended } = launch(process.execPath, access ? [...args, `--kubeconfig=${kubeconfig}`] : args, {
    env: { HOME: folder, TMPDIR: folder, PATH: PROGRAMS_PATH, ...env },
  });
  // A program that it has started may still be writing there.
  void ended.then(() => rm(folder, { recursive: true, force: true, maxRetries: 10 }));
  const patiently = { timeout: 60_000, interval: 100 };
  const port = await vi.waitUntil(() => {
    if (output.code !== undefined) throw new Error(`the controller ended: ${output.stderr}`);
    return /"healthPort":(\d+)/.exec(output.stderr)?.[1];
  }, patiently);
  const controller = {
    pid: child.pid,
    logs: () => output.stdout + output.stderr,
    errors: () =>
      output.stderr.split('\n').filter((line) => line !== '' && !/^\{"level":"(debug|info|warn)"/.test(line)),
    async probe(path) {
      const response = await fetch(`http://127.0.0.1:${port}${path}`);
      return { status: response.status, text: await response.text() };
    },
    ended,
    signal: (name) => child.kill(name),
    metricsPort: () => /"metricsPort":(\d+)/.exec(output.stderr)![1],
    metrics: async () =>
      (await fetch(`http://127.0.0.1:${/"metricsPort":(\d+)/.exec(output.stderr)![1]}/metrics`)).text(),
    async stop(signal: any = 'SIGTERM') {
      child.kill(signal);
      return (await ended).code;
    },
  };
  if (ready) await vi.waitUntil(async () => (await controller.probe('/readyz')).status === 200, patiently);
  return controller;
}

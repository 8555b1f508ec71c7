import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { OUTFITTER, ROOT } from '../support/paths.js';
import { run } from '../support/run.js';

const home = mkdtempSync(join(tmpdir(), 'outfitter-home-'));
writeFileSync(join(home, 'broken'), 'users:\n- user: {token: hunter2\n  x: [\n');
afterAll(() => rmSync(home, { recursive: true }));

const outfitter = (...args) => run(process.execPath, [OUTFITTER, ...args], { env: { HOME: home }, cwd: home });

test.for([
  [[], 'no management cluster'],
  [['--kubeconfig=absent'], 'cannot read the kubeconfig absent: ENOENT'],
  [['--kubeconfig=broken'], 'cannot read the kubeconfig broken'],
  [['--concurrency=0'], 'It must be a whole number'],
  [['--max-objects=5k'], 'It must be a whole number'],
  [['--health-addr=9440'], 'It must be HOST:PORT'],
  [['--namespace=a,b'], 'It must be the name of one namespace'],
  [['--self-hosted-cluster=name'], 'It must be NAMESPACE/NAME'],
  [['--self-hosted-cluster=a/b'], 'needs KUBERNETES_SERVICE_HOST'],
  [['--shard=East'], 'lower-case letters'],
  [['--leader-elect'], 'needs POD_NAMESPACE'],
  [['--leader-elect=true'], 'needs POD_NAMESPACE'],
  [['--leader-elect=yes'], 'It must be true or false'],
  [['--diagnostics-address=8443'], 'It must be HOST:PORT'],
  [['--cluster-concurency=1'], 'unknown option'],
  [['--namespace=a', '--fleet-namespace=b'], 'leave out --namespace'],
  [['--registry-mirror=quay.io'], 'It must be FROM=TO'],
  [['--ca-file=broken'], 'It must be a file of PEM certificates'],
  [['--uninstall-timeout=5'], 'It must be a time'],
  [['--log-level=loud'], 'Allowed choices are'],
])('controller %j ends with a message and no stack trace', async ([flags, cause]: any) => {
  const { code, stderr } = await outfitter('controller', '--health-addr=127.0.0.1:0', ...flags);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(cause) });
  expect(stderr).not.toMatch(/^\s+at |hunter2/m);
});

test("the manual has each of the controller's flags", async () => {
  const flags = (await outfitter('controller', '--help')).stdout.match(/--[a-z-]+(?= <)/g)!;
  const manual = readFileSync(join(ROOT, 'docs/reference/commands.md'), 'utf8');
  expect(flags.length).toBeGreaterThan(10);
  expect(flags.filter((flag) => !manual.includes(`${flag} <`))).toEqual([]);
});

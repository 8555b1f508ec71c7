import { expect, onTestFinished } from 'vitest';
import { Authority } from '../../../src/sandbox/access.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { configMap, Scenario, uniqueName } from '../../support/scenario.js';

const LEASE = 'coordination.k8s.io/v1 Lease';

/** A leader and a standby, each a user of its own in the audit log. The leader's way there has a proxy. */
async function pair({ management, a, b }, proxies, duration) {
  const s: any = await new Scenario(management, uniqueName(), a, b).prepare();
  await management.createNamespace(s.namespace);
  s.proxy = await proxies.tcp(management);
  const start = async (name, url) => {
    const user = await new Authority(management.info.authority).clientCertificate(name);
    const controller = await startController(
      { ...management.info.access, url, user },
      {
        flags: [`--namespace=${s.namespace}`, '--leader-elect', `--leader-elect-lease-duration=${duration}`],
        env: { POD_NAMESPACE: s.namespace, POD_NAME: name },
      },
    );
    onTestFinished(() => controller.stop('SIGKILL'));
    return controller;
  };
  s.lease = () => management.get(LEASE, `outfitter-${s.namespace}`, s.namespace);
  s.ledBy = (name) =>
    expect.poll(async () => (await s.lease())?.spec.holderIdentity, { timeout: 60_000 }).toMatch(`${name}_`);
  s.first = await start('first', s.proxy.access.url);
  await s.ledBy('first');
  s.second = await start('second', management.info.access.url);
  await s.installed([configMap('addon', { version: '1' })]);
  return s;
}

const writesOf = (s, user) => s.management.writes(s.namespace).filter((write) => write.user === user);

async function untilWorking(s) {
  await s.ledBy('second');
  await s.source([configMap('addon', { version: '2' })]);
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
}

test('a standby is ready and writes nothing, and a SIGTERM hands over without the lease running out', async ({
  shared,
  proxies,
}) => {
  const s = await pair(shared, proxies, '1h');
  expect([writesOf(s, 'second'), (await s.second.probe('/readyz')).status]).toEqual([[], 200]);
  expect([await s.first.metrics(), await s.second.metrics()]).toEqual([
    expect.stringContaining('\noutfitter_leader 1\n'),
    expect.not.stringMatching(/\noutfitter_(leader 1|bindings)/),
  ]);
  expect(await s.first.stop()).toBe(0);
  await untilWorking(s);
  expect((await s.lease()).spec.leaseTransitions).toBe(1);
});

test('after a SIGKILL the standby takes over when the lease has run out, and not before', async ({
  shared,
  proxies,
}) => {
  const s = await pair(shared, proxies, '14s');
  await s.first.stop('SIGKILL');
  const { renewTime } = (await s.lease()).spec;
  await untilWorking(s);
  // The leader would have gone on writing for six sevenths of the lease.
  expect(Date.parse((await s.lease()).spec.acquireTime) - Date.parse(renewTime)).toBeGreaterThan(12_000);
});

test('a leader that cannot reach the management cluster stops writing to the others, and exits', async ({
  shared,
  proxies,
}) => {
  const s = await pair(shared, proxies, '14s');
  s.proxy.mode = 'silent';
  s.proxy.freeze();
  expect(await s.first.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('the Lease was lost') });
  await untilWorking(s);
});

test('a leader that was frozen past its lease writes nothing when it wakes', async ({ shared, proxies }) => {
  const s = await pair(shared, proxies, '14s');
  await s.barrier();
  s.first.signal('SIGSTOP');
  await untilWorking(s);
  await s.second.stop('SIGKILL');
  await Promise.all([s.a.delete('ConfigMap', 'addon', s.id), s.cluster('b')]);
  const writes = [writesOf(s, 'first'), s.a.writes(s.id), s.b.writes(s.id)];
  s.first.signal('SIGCONT');
  expect((await s.first.ended).code).toBe(1);
  expect([writesOf(s, 'first'), s.a.writes(s.id), s.b.writes(s.id)]).toEqual(writes);
});

test('a leader makes a deleted Lease anew, and gives way to whoever has taken it', async ({ shared, proxies }) => {
  const s = await pair(shared, proxies, '14s');
  const name = `outfitter-${s.namespace}`;
  await s.management.delete(LEASE, name, s.namespace);
  await s.ledBy('first');
  await s.management.patch(LEASE, name, s.namespace, { spec: { holderIdentity: 'someone-else' } });
  expect((await s.first.ended).stderr).toContain('another process has taken it');
});

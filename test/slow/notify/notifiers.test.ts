import { createHmac } from 'node:crypto';
import { expect, onTestFinished } from 'vitest';
import { SimulatedFleet } from '../../bench/support/simulated-fleet.js';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { MANUAL } from '../../support/environments.js';
import { test } from '../../support/fixtures.js';
import { notifier, SECRET_PATH, startReceiver, untilSent, untilTold } from '../../support/receiver.js';
import { REFUSED, staged, version } from '../../support/rollouts.js';
import { condition, configMap, eventually, Scenario, uniqueName } from '../../support/scenario.js';
import { timingFlags } from '../../support/timings.js';

const timings = { notifySettleMs: 1000, notifyTimeoutMs: 2000 };

test.for([
  ['with no rollout', undefined, 'Failed', 'outfitter status'],
  ['with a rollback', { onFailure: 'Rollback', waves: [] }, 'RolledBack', 'outfitter rollout diff'],
] as const)(
  'a bad revision on 200 simulated clusters %s gives one message, and its repair one more',
  { timeout: 600_000 },
  async ([, rollout, event, command], { shared: { management } }) => {
    const fleet = await new SimulatedFleet(management).start();
    onTestFinished(() => fleet.stop());
    const { s } = fleet;
    const receiver = await startReceiver();
    const source = (value) =>
      s.source(`apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata: {key: "{{${value}}}"}`);
    await Promise.all([fleet.add(200), source('cluster.name')]);
    const start = () => fleet.startController({}, timingFlags({ notifySettleMs: 15_000 }));
    const patiently = { timeout: 120_000 };
    await start();
    await s.set({ targetNamespace: 'default', resources: [s.ref('source', { template: true })], rollout });
    await fleet.untilReady(200);
    // On a busy machine some of the first connections may time out, which would rightly be told too.
    await notifier(s, { url: receiver.url });
    await untilSent(s);

    await source('cluster.labels.absent');
    await untilTold(receiver, [event], patiently);
    const [{ message, clusters, commands, set, namespace }] = receiver.taken;
    expect([set, namespace]).toEqual([s.name('set'), s.namespace]);
    expect(message).toContain('cluster.labels.absent is missing');
    expect(commands[0].command).toContain(`${command} ${set} -n ${namespace}`);
    expect(clusters.length).toBeGreaterThan(0);

    await untilSent(s);
    await fleet.controller.stop('SIGKILL');
    await start();
    await fleet.untilQuiet();
    await source('cluster.namespace');
    await fleet.untilReady(200);
    await untilTold(receiver, [event, 'Recovered'], patiently);
    await untilSent(s);
    expect(receiver.tries).toHaveLength(2);
  },
);

test('an approval, a halt and a completion are each told once, with their commands', async ({ own }) => {
  const s = await own({ timings });
  const r = await staged(s, { rollout: MANUAL });
  const receiver = await startReceiver();
  const events = ['ApprovalNeeded', 'RolloutHalted', 'RolloutComplete', 'Failed'];
  await notifier(s, { url: `${receiver.url}\n`, token: 'signing-key' }, { events });
  await notifier(s, { url: receiver.url }, { setSelector: { matchLabels: { team: 'other' } } }, 'other');
  await untilSent(s);
  await s.source(version('2', REFUSED));
  await untilTold(receiver, ['RolloutHalted']);
  await s.source(version('3'));
  const { id } = await untilHeld(s);
  await untilTold(receiver, ['RolloutHalted', 'ApprovalNeeded']);
  await approval(s, id);
  await untilTold(receiver, ['RolloutHalted', 'ApprovalNeeded', 'RolloutComplete']);
  const commandsOf = ({ commands }) => commands.map(({ command }) => command);
  expect(receiver.taken.map(({ clusters }) => clusters)).toEqual([
    [s.name('a')],
    [s.name('b')],
    [s.name('a'), s.name('b')],
  ]);
  expect(commandsOf(receiver.taken[0])).toContain(`outfitter rollout undo ${s.name('set')} -n ${s.namespace}`);
  expect(commandsOf(receiver.taken[1])).toEqual([
    expect.stringContaining(`rollout diff ${s.name('set')} -n ${s.namespace} ${r.first} `),
    `outfitter approve ${s.name('set')} -n ${s.namespace} --id ${id}`,
  ]);
  for (const { raw, headers, path } of receiver.tries)
    expect([path, headers['x-signature']]).toEqual([
      SECRET_PATH,
      `sha256=${createHmac('sha256', 'signing-key').update(raw).digest('hex')}`,
    ]);
});

test('a receiver that refuses, hangs or limits its rate loses no message, delays no sync and stays unnamed', async ({
  own,
}) => {
  const s = await own({ timings });
  await s.installed([configMap('addon')]);
  const receiver = await startReceiver();
  await notifier(s, { url: receiver.url });
  const seen: string[] = [];
  const untilFailing = (cause) =>
    eventually(async () => {
      const { status } = await s.get('AddonNotifier', 'chat');
      seen.push(JSON.stringify(status));
      expect(condition({ status })).toMatchObject({
        reason: 'DeliveryFailed',
        message: expect.stringContaining(cause),
      });
    });

  receiver.answer = 'hang';
  await s.source([REFUSED]);
  await untilFailing('did not answer in 2s');
  await s.source([configMap('addon', { key: 'mended' })]);
  await expect.poll(() => s.data('addon')).toEqual({ key: 'mended' });
  await untilFailing('2 messages');
  for (const [answer, cause] of [
    ['cut', ''],
    [404, '404 Not Found'],
    [302, '302 Found'],
  ]) {
    Object.assign(receiver, { answer, headers: { location: receiver.url.replace(SECRET_PATH, '/elsewhere') } });
    await expect.poll(() => receiver.tries.at(-1).answer).toBe(answer);
    await untilFailing(cause);
  }
  await s.restart('SIGKILL');
  Object.assign(receiver, { answer: 429, headers: { 'retry-after': '12' } });
  await untilFailing('429');
  const limited = receiver.tries.at(-1);
  receiver.answer = 200;
  await untilTold(receiver, ['Failed', 'Recovered']);
  expect(receiver.tries.at(-2).at - limited.at).toBeGreaterThan(11_900);
  expect(new Set(receiver.tries.map(({ path }) => path))).toEqual(new Set([SECRET_PATH]));
  const visible = seen.join() + (await s.visibleText());
  for (const part of [SECRET_PATH, new URL(receiver.url).host]) expect(visible).not.toContain(part);
});

test('a change of leader repeats no message', async ({ shared: { management, a } }) => {
  const s = await new Scenario(management, uniqueName(), a).prepare();
  await management.createNamespace(s.namespace);
  const start = async () => {
    const flags = [`--namespace=${s.namespace}`, '--leader-elect', ...timingFlags(timings)];
    const controller = await startController(management.info.controllerAccess, {
      flags,
      env: { POD_NAMESPACE: s.namespace },
    });
    onTestFinished(() => controller.stop('SIGKILL'));
    return controller;
  };
  const leader = await start();
  const receiver = await startReceiver();
  await Promise.all([s.installed([configMap('addon')]), notifier(s, { url: receiver.url })]);
  s.controller = await start();
  await s.source([REFUSED]);
  await untilTold(receiver, ['Failed']);
  await leader.stop();
  await s.idle();
  await s.source([configMap('addon')]);
  await untilTold(receiver, ['Failed', 'Recovered']);
  await s.deleteClusters();
});

test('notify test sends one message, and names what is in the way', async ({ own }) => {
  const s = await own({ timings });
  const receiver = await startReceiver();
  const tryIt = (...flags) => commandIn(s, ['notify', 'test', s.name('chat'), ...flags]);
  expect(await tryIt()).toMatchObject({ code: 1, stderr: expect.stringContaining('there is no AddonNotifier') });
  await notifier(s, { address: receiver.url }, { format: 'Slack' });
  expect(await tryIt('--timeout=5s')).toMatchObject({ code: 1, stderr: expect.stringContaining('needs the key url') });
  await notifier(s, { url: receiver.url }, { format: 'Slack' });
  expect(await tryIt()).toMatchObject({ code: 0, stdout: expect.stringContaining('has taken the message') });
  expect(receiver.taken.at(-1)).toMatchObject({
    text: `Test: ${s.namespace}`,
    blocks: [{ type: 'header' }, { type: 'rich_text' }],
  });
  expect((await s.get('AddonNotifier', 'chat')).metadata.annotations).toBeUndefined();
});

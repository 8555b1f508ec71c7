import { join } from 'node:path';
import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { settings } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { inTier, MANUAL, valuesOf } from '../../support/environments.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { released, RELEASES, whyNoRelease } from '../../support/released.js';
import { writeTree } from '../../support/remotes.js';
import { staged } from '../../support/rollouts.js';
import { daemonSet, eventually } from '../../support/scenario.js';

const TASK = daemonSet('task', 'quay.io/task:1');

const hosts = (s) =>
  Promise.all(
    [s.a, s.b].map(
      async (server) =>
        (await s.live('DaemonSet', 'task', server)).spec.template.spec.containers[0].image.split('/')[0],
    ),
  );

async function restartWith(s, ...flags) {
  await s.controller.stop();
  s.controller = await startController(s.management.info.controllerAccess, {
    flags: [`--namespace=${s.namespace}`, ...flags],
  });
}

/** A stand-in for a built-in add-on's chart, behind a login. It shows its values. */
const publishStandIn = (remotes) =>
  remotes.publish(settings('values: {{ toJson .Values | quote }}'), {
    name: 'metrics-server',
    version: '3.13.1',
    into: 'private/charts',
  });
const ORIGIN = 'https://kubernetes-sigs.github.io/metrics-server';
const ADDON = { kind: 'Addon', name: 'metrics-server', version: '*' };
const inOwnNamespace = (s) => [
  { target: { kind: 'ConfigMap' }, operations: [{ op: 'add', path: '/metadata/namespace', value: s.id }] },
];

test("a layer's mirrors and the controller's go through the waves", async ({ own }) => {
  const s = await own({ flags: ['--registry-mirror=quay.io=first.test'] });
  const r = await staged(s, {
    content: [TASK],
    rollout: { waves: MANUAL.waves.map((wave) => ({ ...wave, soak: '0s' })) },
  });
  expect(await hosts(s)).toEqual(['first.test', 'first.test']);

  await restartWith(s, '--registry-mirror=quay.io=second.test');
  const { id } = await untilHeld(s, "It changes the controller's mirrors");
  expect(await hosts(s)).toEqual(['second.test', 'first.test']);
  await approval(s, id);
  await s.untilSet('Ready');

  await r.apply({ layers: [inTier('production', { mirrors: [{ from: 'quay.io', to: 'site.test' }] })] });
  const held = await untilHeld(s);
  expect(await hosts(s)).toEqual(['second.test', 'second.test']);
  await approval(s, held.id);
  await expect.poll(() => hosts(s)).toEqual(['second.test', 'site.test']);
});

test('a set that is given a rollout under mirrors starts none', async ({ own }) => {
  const s = await own({ flags: ['--registry-mirror=quay.io=first.test'] });
  const before = await s.installed([TASK]);
  await s.untilSet('Ready');
  await s.set({ rollout: { waves: [{ name: 'all', approval: 'Manual' }] } });
  expect((await s.untilSet('Ready')).status.revision).toBe(before.status.appliedRevision);
});

test.skipIf(whyNoRelease(RELEASES[1])).for([{ flags: ['--registry-mirror=quay.io=first.test'] }, { flags: [] }])(
  'an upgrade of Outfitter with the flags $flags starts no rollout, and the next change of mirrors does',
  async ({ flags }, { own }) => {
    const s = await own({ flags, program: (await released(RELEASES[1])).program });
    const r = await staged(s, {
      content: [TASK],
      rollout: { waves: MANUAL.waves.map((wave) => ({ ...wave, soak: '0s' })) },
    });
    const [before] = await hosts(s);
    const writes = r.writesToB();
    await restartWith(s, ...flags);
    await r.apply({ deletionGuard: { maxObjects: 100 } });
    expect([(await s.untilSet('Ready')).status.revision, r.writesToB()]).toEqual([r.first, writes]);

    await restartWith(s, '--registry-mirror=quay.io=second.test');
    await untilHeld(s, "It changes the controller's mirrors");
    await s.b.delete('DaemonSet', 'task', s.id);
    await eventually(async () => expect(await hosts(s)).toEqual(['second.test', before]));
  },
);

test.skipIf(!HELM[4])(
  "a layer's login reaches a built-in add-on's chart, and its valuesTemplate the chart's values",
  async ({ own, remotes }) => {
    const { repository } = await publishStandIn(remotes);
    const s = await own({ flags: [`--registry-mirror=${ORIGIN}=${remotes.url}/nothing`] });
    await Promise.all([s.cluster(), s.secretRef({ token: 'hunter-4711' }, 'login')]);
    const apply = async (access) =>
      s.set({
        resources: [{ ...ADDON, valuesTemplate: 'own: {{cluster.name}}\nover: 1\nhash: {{sha256 values.token}}' }],
        values: { chartValues: { 'metrics-server': { over: 2 } } },
        valuesFrom: [{ kind: 'Secret', name: s.name('login') }],
        patches: inOwnNamespace(s),
        layers: [
          inTier('production', { mirrors: [{ from: ORIGIN, to: repository, secretRef: await s.secretRef(access) }] }),
        ],
        rollout: {},
      });
    await apply({ ...remotes.access, password: 'wrong-4711' });
    expect((await s.untilSet('FetchFailed')).message).toMatch(/private\/charts: .*401[^]*\/nothing/);
    await apply(remotes.access);
    await s.until('Applied');
    expect(JSON.parse((await s.data('settings')).values)).toMatchObject({ own: s.name('a'), over: 2 });
    const templated = (await valuesOf(s, 'a')).filter(({ from }) => from.endsWith('valuesTemplate'));
    expect(templated.map(({ value }) => value)).toEqual(['[hidden]', s.name('a')]);
    expect(await s.visibleText()).not.toMatch(/4711/);
  },
);

test.skipIf(!HELM[4])(
  "the controller's login goes to its mirror, and only for what the mirror stands for",
  async ({ own, remotes }) => {
    const { repository } = await publishStandIn(remotes);
    writeTree(join(remotes.folder, 'login'), remotes.access);
    const flags = [
      `--registry-mirror=${ORIGIN}=${repository}`,
      `--registry-mirror-login=${join(remotes.folder, 'login')}`,
    ];
    const s = await own({ flags: [...flags, `--ca-file=${remotes.folder}/ca.crt`] });
    await s.cluster();
    await s.set({ resources: [ADDON], patches: inOwnNamespace(s) });
    await s.until('Applied');
    expect((await commandIn(s, ['outdated', ...flags])).stdout).toContain('0 of 1');
    for (const address of [repository, `${ORIGIN}/../charts`]) {
      const chart = { repository: address, name: 'metrics-server', version: '3.13.1' };
      await s.set({ resources: [{ kind: 'HelmChart', name: 'app', chart }] }, 'tenant');
      expect((await s.untilSet('FetchFailed', 'tenant')).message).toContain('401');
    }
  },
);

// A status that no controller keeps up is shown as such by the set, by `status` and by the web view.
import { expect, onTestFinished } from 'vitest';
import { screenshots, shows, test } from '../../support/browser.js';
import { command, commandIn, startCommand } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { HELM } from '../../support/programs.js';
import { condition, configMap, Scenario, uniqueName } from '../../support/scenario.js';
import { userWith } from '../../support/user-roles.js';

const SHARD = 'outfitter.cluster.x-k8s.io/shard';
const WIDE = { env: { COLUMNS: '500' } };

const move = (s, shard) => s.patch('Cluster', 'a', { metadata: { labels: { [SHARD]: shard } } });

async function startElected({ management, namespace }, ...flags) {
  const controller = await startController(management.info.controllerAccess, {
    flags: [`--namespace=${namespace}`, '--leader-elect', '--leader-elect-lease-duration=8s', ...flags],
    env: { POD_NAMESPACE: namespace },
  });
  onTestFinished(() => controller.stop('SIGKILL'));
  return controller;
}

async function openUi(s, open) {
  const ui = startCommand(['ui', '--kubeconfig', s.management.info.kubeconfigFile, '-n', s.namespace]);
  await expect.poll(() => ui.output.stdout).toMatch(/token=.*\n/);
  return open(ui.output.stdout.trim());
}

test('a Cluster whose shard label is mistyped, or whose shard is killed', async ({ own, open }) => {
  const s = await own({ timings: { leasePollMs: 500 } });
  await s.installed([configMap('addon')]);
  const page = await openUi(s, open);
  await shows(page, 'Every set is ready');

  await move(s, 'esat');
  const mistyped = await s.untilSet('NoController');
  const cause = 'Nobody keeps this status up, since the shard esat has not taken the Cluster over';
  expect(condition(mistyped)).toMatchObject({ status: 'Unknown', message: expect.stringContaining(cause) });
  expect(mistyped.status.clusters).toMatchObject({ matched: 1, ready: 0 });
  expect((await commandIn(s, ['status'], WIDE)).stdout).toContain(cause);
  await shows(page, cause);

  const east = await startElected(s, '--shard=east');
  await move(s, 'east');
  await s.untilSet('Ready');
  await east.stop('SIGKILL');
  expect((await s.untilSet('NoController')).message).toContain(`outfitter-${s.namespace}.shard-east`);
  await move(s, null);
  await s.untilSet('Ready');
});

test.skipIf(!HELM[4])('a controller that has stopped, also to a tenant', async ({ shared, open }) => {
  const s: any = await new Scenario(shared.management, uniqueName(), shared.a).prepare();
  await s.management.createNamespace(s.namespace);
  const controller = await startElected(s);
  await s.installed([configMap('addon')]);
  await s.untilSet('Ready');
  const tenant = await userWith(s, 'tenant', {
    release: [`--namespace=${s.namespace}`, `--set=watchNamespace=${s.namespace}`],
  });
  const status = (...flags) => command(['status', '-n', s.namespace, ...flags], { ...tenant, ...WIDE });
  const page = await openUi(s, open);
  await shows(page, 'Live', 'header');
  expect((await status()).stdout).toContain('1 ready');

  await controller.stop();
  const cause = `no controller holds the Lease ${s.namespace}/outfitter-${s.namespace}`;
  const { stdout } = await status();
  expect(stdout).toContain('0 ready, 1 waiting');
  expect(stdout.split(cause)).toHaveLength(2);
  expect(await status('--wait', '--timeout=1s')).toMatchObject({ code: 1 });
  await shows(page, 'No controller', 'header');
  await shows(page, cause, '.banner');
  await screenshots(page, 'no-controller');

  await startElected(s);
  await shows(page, 'Live', 'header');
  await shows(page, 'Every set is ready');
  await s.deleteClusters();
});

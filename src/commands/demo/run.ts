import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import type { Binding } from '../../api/binding.js';
import { findCondition } from '../../api/conditions.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { isProblem } from '../../api/reasons.js';
import type { RolloutStatus } from '../../api/rollout.js';
import { startController, type Controller, type ControllerSettings } from '../../controllers/manager.js';
import { messageOf } from '../../lib/text.js';
import { createLog } from '../../runtime/log.js';
import { DEFAULT_TIMINGS } from '../../runtime/timings.js';
import { connectTo } from '../../sandbox/access.js';
import { CANARY, DEMO_LABELS, DEMO_SETS, DemoFleet, type DemoAddons } from '../../sandbox/demo-fleet.js';
import { pathWith } from '../../sandbox/programs.js';
import { Sandbox } from '../../sandbox/sandbox.js';
import { DEFAULT_CONCURRENCY, DEFAULT_UNINSTALL_TIMEOUT_MS } from '../shared/flag-values.js';
import { untilStopped } from '../shared/signals.js';
import { detectStyle, print, table, warn, wrap } from '../shared/terminal.js';
import type { DemoFlags } from './flags.js';

export async function runDemo({ ui, keep: staysUp = ui, logLevel }: DemoFlags, signal: AbortSignal): Promise<void> {
  const sandbox = await Sandbox.start({ env: process.env, progress: warn, signal });
  const logFile = join(sandbox.folder, 'controller.log');
  const interrupted = untilStopped(signal).then(() => Promise.reject(new Error('interrupted')));
  let fleet: DemoFleet | undefined;
  let controller: Controller | undefined;
  try {
    warn('Starting a management and two workload API servers on 127.0.0.1');
    fleet = await Promise.race([DemoFleet.start(sandbox, signal), interrupted]);
    warn(`Creating the Clusters, and the sets in ${DEMO_SETS}`);
    await fleet.populate();
    const env = { ...process.env, PATH: staysUp ? await pathForExploring(signal) : process.env.PATH };
    warn('Starting the controller');
    controller = await startDemoController(fleet, env, createLog(logLevel, pino.destination(logFile)));
    while (controller.notReady()) await sleep(20, undefined, { signal });
    await playScenes(fleet);
    if (!staysUp) return;
    print(`\n${nextSteps(fleet, logFile)}`);
    if (!ui) return await untilStopped(signal);
    print('');
    const { runUi } = await import('../ui/run.js');
    await runUi({ kubeconfig: fleet.management.kubeconfigFile }, signal, env);
  } finally {
    await controller?.stop();
    fleet?.close();
    await sandbox.stop();
  }
}

function startDemoController(
  fleet: DemoFleet,
  env: NodeJS.ProcessEnv,
  log: ControllerSettings['log'],
): Promise<Controller> {
  return startController({
    client: connectTo(fleet.management.access).client,
    limits: DEFAULT_LIMITS,
    env,
    fleetNamespaces: [],
    adoption: 'none',
    mirrors: [],
    concurrency: DEFAULT_CONCURRENCY,
    uninstallTimeoutMs: DEFAULT_UNINSTALL_TIMEOUT_MS,
    timings: DEFAULT_TIMINGS,
    clock: Date.now,
    selfHosting: {},
    log,
  });
}

/** Shows an install, a repair of drift, and a rollout that halts at its canary. */
async function playScenes(fleet: DemoFleet): Promise<void> {
  const labels = Object.entries(DEMO_LABELS).map(([key, value]) => `${key}=${value}`);
  warn(`Labelling ${fleet.workloads.map(({ name }) => name).join(' and ')} with ${labels.join(' ')}`);
  await fleet.labelClusters();
  print(`\n${installReport(await fleet.readBack())}`);
  warn("\nDeleting Flannel's DaemonSet on west");
  print(`Drift repaired: west had its DaemonSet back after ${await fleet.deleteFlannel('west')} ms.`);
  warn(`\nMaking ${CANARY} Flannel's canary, and publishing a revision with a mistake`);
  print(haltReport(await fleet.publishBadRevision(), await fleet.bindings()));
}

/** A PATH with kustomize and sops, for the user's own sets. The demo's sets need neither, so it goes on without them. */
async function pathForExploring(signal: AbortSignal): Promise<string | undefined> {
  let { PATH } = process.env;
  for (const name of ['kustomize', 'sops'] as const) {
    try {
      PATH = await pathWith(name, { env: { ...process.env, PATH }, progress: warn, signal });
    } catch (error) {
      signal.throwIfAborted();
      warn(`${name === 'sops' ? 'Nothing can be decrypted' : 'Kustomizations cannot be built'}: ${messageOf(error)}`);
    }
  }
  return PATH;
}

function installReport(clusters: DemoAddons[]): string {
  const short = (image: string): string => image.slice(image.lastIndexOf('/') + 1);
  const rows = clusters.flatMap(({ cluster, flannelImage, flannelNetwork, cloudProvider }) => [
    [cluster, 'flannel', short(flannelImage), `Network ${flannelNetwork}`],
    isProblem(cloudProvider)
      ? [cluster, 'cloud-provider-aws', 'not installed', cloudProvider.reason]
      : [cluster, 'cloud-provider-aws', short(cloudProvider.image), cloudProvider.clusterNameFlag],
  ]);
  const causes = new Set(
    clusters.flatMap(({ cloudProvider }) => (isProblem(cloudProvider) ? cloudProvider.message : [])),
  );
  const versions = [...new Set(clusters.map(({ kubernetes }) => kubernetes))].join(', ');
  return [
    table([['CLUSTER', 'ADD-ON', 'IMAGE', 'OWN SETTING'], ...rows]),
    '',
    ...[...causes].flatMap((cause) => [...wrap(cause, detectStyle()), '']),
    `Each row was read back from that cluster's own API server (${versions}).`,
    "Kubelets do not run here, so no Pod starts, and a stand-in CRD plays Cluster API's Cluster.",
  ].join('\n');
}

function haltReport(rollout: RolloutStatus, bindings: Binding[]): string {
  const rows = bindings
    .filter(({ spec }) => spec.setName === 'flannel')
    .map(({ spec, status }) => {
      const { reason = '' } = findCondition(status?.conditions, 'Ready') ?? {};
      return [spec.clusterName, status?.appliedRevision ?? '', reason];
    });
  const summary = wrap(`Rollout halted at wave ${rollout.wave}. ${rollout.message}`, detectStyle());
  return [...summary, '', table([['CLUSTER', 'REVISION', 'STATE'], ...rows])].join('\n');
}

function nextSteps({ management, workloads }: DemoFleet, logFile: string): string {
  const files = workloads.map(({ name, server }) => [name, server.kubeconfigFile]);
  return [
    table([['CLUSTER', 'KUBECONFIG'], ['management', management.kubeconfigFile], ...files]),
    '',
    'In another terminal, try:',
    `  export KUBECONFIG=${management.kubeconfigFile}`,
    '  npx outfitter status',
    '  npx outfitter rollout undo flannel',
    '  kubectl get outfitter',
    `The controller logs to ${logFile}. Ctrl-C stops and removes everything.`,
  ].join('\n');
}

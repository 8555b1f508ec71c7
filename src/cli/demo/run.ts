import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { DEFAULT_CONCURRENCY, DEFAULT_UNINSTALL_TIMEOUT_MS } from '../../controllers/defaults.js';
import { startController, type Controller } from '../../controllers/manager.js';
import { createLog } from '../../runtime/log.js';
import { DEFAULT_TIMINGS } from '../../runtime/timings.js';
import { connectTo } from '../../sandbox/access.js';
import { deleteFlannel, publishBadRevision, type Stopped } from '../../sandbox/demo-faults.js';
import { CANARY, DEMO_LABELS, DEMO_SETS, DemoFleet, type Installed } from '../../sandbox/demo-fleet.js';
import { Sandbox } from '../../sandbox/sandbox.js';
import { untilStopped } from '../signals.js';
import { table } from '../table.js';
import { print, styleOf, warn, wrap } from '../terminal.js';

export async function runDemo(keep: boolean, signal: AbortSignal): Promise<void> {
  const sandbox = await Sandbox.start({ env: process.env, progress: warn, signal });
  const logFile = join(sandbox.folder, 'controller.log');
  const interrupted = untilStopped(signal).then(() => Promise.reject(new Error('interrupted')));
  let fleet: DemoFleet | undefined;
  let controller: Controller | undefined;
  try {
    warn('Starting a management and two workload API servers on 127.0.0.1');
    fleet = await Promise.race([DemoFleet.start(sandbox), interrupted]);
    warn(`Creating the Clusters, and the sets in ${DEMO_SETS}`);
    await fleet.populate();
    warn('Starting the controller');
    controller = await startController({
      client: connectTo(fleet.management.access).client,
      limits: DEFAULT_LIMITS,
      env: process.env,
      fleetNamespaces: [],
      adoption: 'none',
      mirrors: [],
      concurrency: DEFAULT_CONCURRENCY,
      uninstallTimeoutMs: DEFAULT_UNINSTALL_TIMEOUT_MS,
      timings: DEFAULT_TIMINGS,
      clock: Date.now,
      selfHosting: {},
      log: createLog('info', pino.destination(logFile)),
    });
    while (controller.notReady()) await sleep(20, undefined, { signal });
    await labelClusters(fleet, signal);
    print(`\n${report(await fleet.readBack())}`);
    warn("\nDeleting Flannel's DaemonSet on west");
    print(`Drift repaired: west had its DaemonSet back after ${await deleteFlannel(fleet, 'west', signal)} ms.`);
    warn(`\nMaking ${CANARY} Flannel's canary, and publishing a revision with a mistake`);
    print(haltReport(await publishBadRevision(fleet, signal)));
    if (!keep) return;
    print(`\n${invitation(fleet, logFile)}`);
    await untilStopped(signal);
  } finally {
    await controller?.stop();
    fleet?.close();
    await sandbox.stop();
  }
}

async function labelClusters(fleet: DemoFleet, signal: AbortSignal): Promise<void> {
  const labels = Object.entries(DEMO_LABELS).map(([key, value]) => `${key}=${value}`);
  warn(`Labelling ${[...fleet.workloads.keys()].join(' and ')} with ${labels.join(' ')}`);
  for (const name of fleet.workloads.keys()) await fleet.label(name);
  await fleet.untilReady(signal);
}

function report(clusters: Installed[]): string {
  const short = (image: string): string => image.slice(image.lastIndexOf('/') + 1);
  const rows = clusters.flatMap((found) => [
    [found.cluster, 'flannel', short(found.flannelImage), `Network ${found.flannelNetwork}`],
    [found.cluster, 'cloud-provider-aws', short(found.cloudImage), found.cloudClusterName],
  ]);
  const versions = [...new Set(clusters.map(({ kubernetes }) => kubernetes))].join(', ');
  return [
    table([['CLUSTER', 'ADD-ON', 'IMAGE', 'OWN SETTING'], ...rows]),
    '',
    `Each row was read back from that cluster's own API server (${versions}).`,
    "Kubelets do not run here, so no Pod starts, and a stand-in CRD plays Cluster API's Cluster.",
  ].join('\n');
}

function haltReport({ rollout, clusters }: Stopped): string {
  const rows = clusters.map(({ name, revision, reason }) => [name, revision, reason]);
  const said = wrap(`Rollout halted at wave ${rollout.wave}. ${rollout.message}`, styleOf());
  return [...said, '', table([['CLUSTER', 'REVISION', 'STATE'], ...rows])].join('\n');
}

function invitation({ management, workloads }: DemoFleet, logFile: string): string {
  const files = [
    ['management', management.kubeconfigFile],
    ...[...workloads].map(([name, server]) => [name, server.kubeconfigFile]),
  ];
  return [
    table([['CLUSTER', 'KUBECONFIG'], ...files]),
    '',
    'In another terminal, try:',
    `  export KUBECONFIG=${management.kubeconfigFile}`,
    '  npx outfitter status',
    '  npx outfitter rollout undo flannel',
    '  kubectl get outfitter',
    `The controller logs to ${logFile}. Ctrl-C stops and removes everything.`,
  ].join('\n');
}

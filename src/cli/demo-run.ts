import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { DEFAULT_LIMITS } from '../api/limits.js';
import { startController, type Controller } from '../controllers/controller.js';
import { DEFAULT_CONCURRENCY, DEFAULT_UNINSTALL_TIMEOUT_MS } from '../controllers/defaults.js';
import { createLog } from '../runtime/log.js';
import { connectTo } from '../sandbox/access.js';
import { DEMO_LABELS, DEMO_SETS, DemoFleet, type Installed } from '../sandbox/demo-fleet.js';
import { Sandbox } from '../sandbox/sandbox.js';
import { untilStopped } from './signals.js';
import { table } from './table.js';

const progress = (message: string): void => void process.stderr.write(`${message}\n`);
const print = (text: string): void => void process.stdout.write(`${text}\n`);

export async function runDemo(keep: boolean, signal: AbortSignal): Promise<void> {
  const sandbox = await Sandbox.start({ env: process.env, progress, signal });
  const logFile = join(sandbox.folder, 'controller.log');
  const interrupted = untilStopped(signal).then(() => Promise.reject(new Error('interrupted')));
  let fleet: DemoFleet | undefined;
  let controller: Controller | undefined;
  try {
    progress('Starting a management and two workload API servers on 127.0.0.1');
    fleet = await Promise.race([DemoFleet.start(sandbox), interrupted]);
    progress(`Creating the Clusters, and the sets in ${DEMO_SETS}`);
    await fleet.populate();
    progress('Starting the controller');
    controller = await startController({
      client: connectTo(fleet.management.access).client,
      limits: DEFAULT_LIMITS,
      env: process.env,
      fleetNamespaces: [],
      adoption: 'none',
      mirrors: [],
      concurrency: DEFAULT_CONCURRENCY,
      uninstallTimeoutMs: DEFAULT_UNINSTALL_TIMEOUT_MS,
      selfHosting: {},
      log: createLog('info', pino.destination(logFile)),
    });
    while (controller.notReady()) await sleep(20, undefined, { signal });
    await labelClusters(fleet, signal);
    print(`\n${report(await fleet.readBack())}`);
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
  progress(`Labelling ${[...fleet.workloads.keys()].join(' and ')} with ${labels.join(' ')}`);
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

function invitation({ management, workloads }: DemoFleet, logFile: string): string {
  const files = [
    ['management', management.kubeconfigFile],
    ...[...workloads].map(([name, server]) => [name, server.kubeconfigFile]),
  ];
  return [
    table([['CLUSTER', 'KUBECONFIG'], ...files]),
    '',
    `Try: kubectl --kubeconfig ${management.kubeconfigFile} get outfitter`,
    `The controller logs to ${logFile}. Ctrl-C stops and removes everything.`,
  ].join('\n');
}

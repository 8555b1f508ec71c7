import { expect, test } from 'vitest';
import { addControllerCommand } from '../../../src/commands/controller/command.js';
import { withOperatorFlags } from '../../../src/commands/controller/operator-flags.js';
import { CliCommand } from '../../../src/commands/shared/cli-command.js';

/** The Operator appends its arguments to those of the provider's manifest. */
function flagsAfter(added: string) {
  const program = new CliCommand('outfitter').exitOverride();
  addControllerCommand(program);
  const command = program.commands[0]!.action(() => {});
  const manifest = [
    'controller',
    '--leader-elect',
    '--metrics-addr=:9441',
    '--fleet-namespace=own',
    '--log-level=info',
  ];
  program.parse([...manifest, ...added.split(' ')], { from: 'user' });
  return withOperatorFlags(command.opts(), { POD_NAMESPACE: 'own' }).flags;
}

test.for<[string, object]>([
  ['--v=3', { leaderElect: true, logLevel: 'info', concurrency: 50, fleetNamespace: ['own'] }],
  ['--v=4', { logLevel: 'debug' }],
  ['--leader-elect=true', { leaderElect: true }],
  ['--leader-elect=false', { leaderElect: false }],
  ['--enable-leader-election=false', { leaderElect: false }],
  ['--diagnostics-address=:8443 --metrics-bind-addr=:8080', { metricsAddr: { port: 8443 } }],
  ['--metrics-bind-addr=localhost:8080', { metricsAddr: { host: 'localhost', port: 8080 } }],
  ['--diagnostics-address=0 --insecure-diagnostics=false', { metricsAddr: undefined }],
  ['--max-concurrent-reconciles=7 --cluster-concurrency=2', { concurrency: 7 }],
  ['--addonbinding-concurrency=3 --max-concurrent-reconciles=7', { concurrency: 3 }],
  ['--addonbinding.outfitter.cluster.x-k8s.io-concurrency=4', { concurrency: 4 }],
  ['--sync-period=660s', { timing: { resyncMs: 660_000 } }],
  ['--namespace=team', { namespace: 'team', fleetNamespace: [] }],
  ['--namespace=team --fleet-namespace=other', { fleetNamespace: ['own', 'other'] }],
  ['--proxy-api-servers=true', { proxyApiServers: true }],
])('%s', ([added, expected]) => {
  expect(flagsAfter(added)).toMatchObject(expected);
});

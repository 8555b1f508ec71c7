import { resolve } from 'node:path';
import { LiveFleet } from '../../web/live-fleet.js';
import { serveWebView } from '../../web/server.js';
import { FleetReader } from '../../workspace/fleet-reader.js';
import { mirrorsFor } from '../shared/mirrors.js';
import { withManagement } from '../shared/server.js';
import { stopSignal, untilStopped } from '../shared/signals.js';
import { print, warn } from '../shared/terminal.js';
import type { UiFlags } from './flags.js';

/** Serves until `stop` aborts, or else until Ctrl-C. Before the fleet is read, Ctrl-C ends the process at once. */
export function runUi(flags: UiFlags, stop?: AbortSignal, env = process.env): Promise<void> {
  return withManagement(flags, async (server) => {
    const client = server.client.writingOnlyIf(() => false);
    const ending = new AbortController();
    const { signal } = ending;
    try {
      const fleet = await LiveFleet.start({
        open: () => FleetReader.open(client, [server.namespace], Date.now, { histories: true, leases: true }),
        source: flags.context ?? new URL(server.address).host,
        commandFlags: connectionArguments(flags),
        namespace: flags.namespace || undefined,
        ownNamespace: server.namespace,
        clock: Date.now,
        signal,
      });
      const address = await serveWebView({
        clock: Date.now,
        fleet,
        client,
        mirrors: () => mirrorsFor(flags.registryMirror, server),
        mirrorLogin: flags.registryMirrorLogin,
        authority: flags.caFile,
        port: flags.port ?? 0,
        env,
        signal,
      });
      const stopping = stop ?? stopSignal();
      if (fleet.fault) warn(`warning: ${fleet.fault.message}`);
      warn('Open this address in a browser. Whoever has it can see what you see, until Ctrl-C:');
      print(address);
      await untilStopped(stopping);
    } finally {
      ending.abort();
    }
  });
}

/** The connection flags that the page adds to the commands that it suggests. */
function connectionArguments({ kubeconfig, context, proxyApiServers }: UiFlags): string {
  const quoted = (text: string): string => (/^[\w@:./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);
  return [
    kubeconfig && ` --kubeconfig ${quoted(resolve(kubeconfig))}`,
    context && ` --context ${quoted(context)}`,
    proxyApiServers ? ' --proxy-api-servers' : '',
  ].join('');
}

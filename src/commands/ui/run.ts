import { resolve } from 'node:path';
import { LiveFleet } from '../../web/live-fleet.js';
import { serveWebView } from '../../web/server.js';
import { FleetReader } from '../../workspace/fleet-reader.js';
import type { RenderingFlags, ServerFlags } from '../shared/flags.js';
import { mirrorsFor } from '../shared/mirrors.js';
import { withManagement } from '../shared/server.js';
import { stopSignal, untilStopped } from '../shared/signals.js';
import { print, warn } from '../shared/terminal.js';

export interface Flags extends ServerFlags, Pick<RenderingFlags, 'registryMirror' | 'caFile'> {
  port?: number;
}

/** Serves until `stop` aborts. By default that is Ctrl-C, which until the fleet is read ends the process at once. */
export function runUi(flags: Flags, stop?: AbortSignal, env = process.env): Promise<void> {
  return withManagement(flags, async (server) => {
    const client = server.client.writingOnlyIf(() => false);
    const ending = new AbortController();
    const { signal } = ending;
    try {
      const fleet = await LiveFleet.start({
        open: () => FleetReader.open(client, [server.namespace]),
        source: flags.context ?? new URL(server.address).host,
        commandFlags: commandFlagsOf(flags),
        namespace: flags.namespace || undefined,
        ownNamespace: server.namespace,
        signal,
      });
      const address = await serveWebView({
        fleet,
        client,
        mirrors: () => mirrorsFor(flags.registryMirror, server),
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

function commandFlagsOf({ kubeconfig, context, proxyApiServers }: Flags): string {
  const quoted = (text: string): string => (/^[\w@:./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);
  return [
    kubeconfig && ` --kubeconfig ${quoted(resolve(kubeconfig))}`,
    context && ` --context ${quoted(context)}`,
    proxyApiServers ? ' --proxy-api-servers' : '',
  ].join('');
}

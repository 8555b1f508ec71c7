import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Address {
  /** Absent: every interface. */
  host?: string;
  port: number;
}

export interface Probes {
  port: number;
  close(): void;
}

/** Serves `/healthz`, which answers while the event loop turns, and `/readyz`, which gives `notReady`'s cause if any. */
export async function serveProbes(address: Address, notReady: () => string | undefined): Promise<Probes> {
  const server = createServer((request, response) => {
    const path = request.url?.split('?')[0];
    const cause = path === '/readyz' ? notReady() : undefined;
    response.setHeader('content-type', 'text/plain; charset=utf-8');
    if (path !== '/healthz' && path !== '/readyz') response.writeHead(404).end('not found\n');
    else response.writeHead(cause === undefined ? 200 : 503).end(`${cause ?? 'ok'}\n`);
  });
  await once(server.listen(address), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close: () => server.close().closeAllConnections(),
  };
}

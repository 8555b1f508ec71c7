import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Address {
  /** Without a host, the server listens on every interface. */
  host?: string;
  port: number;
}

export interface Endpoints {
  port: number;
  close(): void;
}

export interface EndpointReply {
  ok: boolean;
  text: string;
}

/** Serves plain text at a few paths. An answer that is not `ok` is a 503. */
export async function serveEndpoints(
  address: Address,
  routes: Record<string, () => EndpointReply | Promise<EndpointReply>>,
): Promise<Endpoints> {
  const handlers = new Map(Object.entries(routes));
  const server = createServer((request, response) => {
    const handler = handlers.get(request.url?.split('?')[0] ?? '');
    response.setHeader('content-type', 'text/plain; version=0.0.4; charset=utf-8');
    if (!handler) return void response.writeHead(404).end('not found\n');
    Promise.resolve(handler()).then(
      ({ ok, text }) => response.writeHead(ok ? 200 : 503).end(`${text}\n`),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(address), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close: () => server.close().closeAllConnections(),
  };
}

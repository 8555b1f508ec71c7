import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { packageFile } from '../lib/package-files.js';
import type { Clock } from '../runtime/timings.js';
import { createEndpoints, type EndpointSettings } from './endpoints.js';
import { describeFault, HttpError } from './errors.js';
import { requireOwnOrigin, requireToken, SECURITY_HEADERS } from './guards.js';
import type { LiveFleet } from './live-fleet.js';

export interface WebViewSettings extends Omit<EndpointSettings, 'clock'> {
  port: number;
  clock: Clock;
}

const HOST = '127.0.0.1';
const HEARTBEAT_MS = 5000;
/** A page that has stopped reading, as in a frozen tab, is cut off after this much. It reconnects when it wakes. */
const MAX_UNREAD_BYTES = 64 * 2 ** 20;

/** The page's own files. They contain no data, so they need no token. */
const ASSETS = {
  '/': ['index.html', 'text/html'],
  '/app.js': ['app.js', 'text/javascript'],
  '/app.css': ['app.css', 'text/css'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
} as const;

/** Serves the web view on loopback until `signal` aborts. Resolves to its address, with the token. */
export async function serveWebView(settings: WebViewSettings): Promise<string> {
  const { fleet, port, signal, clock } = settings;
  const token = randomBytes(24).toString('base64url');
  const assets = await readAssets();
  const endpoints = createEndpoints({ ...settings, clock });

  const answer = async ({ method, url = '', headers }: IncomingMessage, response: ServerResponse): Promise<void> => {
    requireOwnOrigin(headers);
    const [path = '', query] = url.split('?');
    const asset = method === 'GET' ? assets.get(path) : undefined;
    if (asset) return send(response, 200, asset.type, asset.body);
    requireToken(headers, token);
    if (`${method} ${path}` === 'GET /api/fleet') return streamFleet(fleet, response);
    const endpoint = endpoints.get(`${method} ${path}`);
    if (!endpoint) throw new HttpError(404, 'There is no such endpoint');
    send(response, 200, 'application/json', JSON.stringify(await endpoint(new URLSearchParams(query))));
  };

  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(SECURITY_HEADERS)));
    answer(request, response).catch((error: unknown) => sendError(response, error));
  });
  await once(server.listen({ port, host: HOST, signal }), 'listening', { signal }).catch((error: unknown) => {
    const isTaken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    throw isTaken ? new Error(`port ${port} is in use. Give another --port, or none for a free one`) : error;
  });
  signal.addEventListener('abort', () => server.closeAllConnections());
  // The token is in the fragment, which a browser sends to no server.
  return `http://${HOST}:${(server.address() as AddressInfo).port}/#/?token=${token}`;
}

async function readAssets(): Promise<Map<string, { type: string; body: Buffer }>> {
  const reading = Object.entries(ASSETS).map(async ([path, [file, type]]) => {
    const body = await readFile(packageFile(`dist/web/assets/${file}`));
    return [path, { type, body }] as const;
  });
  return new Map(await Promise.all(reading));
}

function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(body);
}

function sendError(response: ServerResponse, error: unknown): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  const fault = describeFault(error);
  const upstreamStatus = fault.forbidden ? 403 : 502;
  const status = error instanceof HttpError ? error.status : upstreamStatus;
  send(response, status, 'application/json', JSON.stringify(fault));
}

/** Sends one JSON line for each update. Empty lines let the page tell a quiet fleet from a lost server. */
function streamFleet(fleet: LiveFleet, response: ServerResponse): void {
  response.writeHead(200, { 'content-type': 'application/x-ndjson' });
  const write = (line: string): void => {
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    else response.write(`${line}\n`);
  };
  const unsubscribe = fleet.subscribe((update) => write(JSON.stringify(update)));
  const heartbeat = setInterval(() => write(''), HEARTBEAT_MS);
  response.on('close', () => {
    clearInterval(heartbeat);
    unsubscribe();
  });
}

// Stand-ins for the network between the controller and a real API server. They make transport faults and nothing else.
import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { Agent, createServer as createHttpsServer, request as httpsRequest } from 'node:https';
import { connect, createServer } from 'node:net';
import { Authority } from '../../src/sandbox/access.js';
import { FAR_HOST } from './connect-proxy.js';

/**
 * A proxy keeps its port until the test file ends, and after `close` it resets every connection. The Clusters of earlier
 * tests go on dialling their proxies, and would reach a later one that got the same port.
 */
export async function listen(server, target) {
  const sockets = new Set<any>();
  let closed = false;
  const front = createServer({ noDelay: true }, (socket) => {
    if (closed) return void socket.resetAndDestroy();
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    proxy.accepted++;
    server.emit('connection', socket);
  });
  await once(front.listen(0, '127.0.0.1').unref(), 'listening');
  const proxy: any = {
    access: { ...target.info.controllerAccess, url: `https://127.0.0.1:${(front.address() as any).port}` },
    accepted: 0,
    open: () => sockets.size,
    cut: () => sockets.forEach((socket) => socket.destroy()),
    close() {
      closed = true;
      proxy.cut();
      server.emit('close');
    },
  };
  return proxy;
}

/**
 * `mode` is for new connections: `pass`, `silent` (accepted and never answered), `reset`, or `late` (answered once a
 * second one has come). `freeze` silences the open ones.
 */
export async function startTcpProxy(target, mode = 'pass') {
  const freezers = new Set<() => void>();
  const late: any[] = [];
  const server = createServer((socket) => {
    if (proxy.mode === 'reset') return void socket.resetAndDestroy();
    if (proxy.mode === 'silent') return void socket.resume();
    const upstream = connect({ host: '127.0.0.1', port: Number(new URL(target.info.access.url).port), noDelay: true });
    let frozen = false;
    freezers.add(() => (frozen = true));
    socket.on('data', (chunk) => frozen || upstream.write(chunk)).on('close', () => upstream.destroy());
    upstream.on('data', (chunk) => frozen || socket.write(chunk)).on('close', () => frozen || socket.destroy());
    upstream.on('error', () => {});
    if (proxy.mode !== 'late') return;
    if (late.push(upstream.pause()) > 1) for (const held of late) held.resume();
  });
  const proxy = Object.assign(await listen(server, target), {
    mode,
    freeze: () => freezers.forEach((freeze) => freeze()),
  });
  return proxy;
}

/**
 * Ends TLS and passes requests on as the controller. `intercept(request, response)` may return true to deal with one
 * itself, and so may `tamper(request, response, answer)` once the server has acted. Its options: `http1` to offer no HTTP/2, and `prefix` for a path that the server sits under.
 */
export async function startHttpProxy(target, { http1 = false, prefix = '' } = {}) {
  const { url, ca, user } = target.info.controllerAccess;
  const agent = new Agent({ ca, ...user, keepAlive: true, allowPartialTrustChain: true });
  const handle = async (request, response) => {
    if (!request.url.startsWith(prefix)) return void response.writeHead(404).end();
    if (await proxy.intercept?.(request, response)) return;
    const headers: any = Object.fromEntries(
      Object.entries(request.headers).filter(([name]) => !name.startsWith(':') && name !== 'host'),
    );
    if (request.method === 'DELETE') headers['transfer-encoding'] = 'chunked';
    if (headers['content-length']) delete headers['transfer-encoding'];
    const upstream = httpsRequest(
      url + request.url.slice(prefix.length),
      { method: request.method, headers, agent },
      (answer) => {
        if (
          proxy.tamper?.(
            request,
            response,
            answer.on('error', () => {}),
          )
        )
          return;
        response.writeHead(answer.statusCode, { 'content-type': answer.headers['content-type'] ?? 'text/plain' });
        response.flushHeaders();
        answer.on('error', () => response.destroy()).pipe(response);
      },
    );
    request.pipe(upstream.on('error', () => response.destroy()));
    response.on('close', () => upstream.destroy());
  };
  const tls = await new Authority(target.info.authority).serverCertificate(FAR_HOST);
  const server = (http1 ? createHttpsServer : (createSecureServer as any))(
    { ...tls, maxSessionMemory: 256 },
    (...args: [any, any]) => void handle(...args),
  );
  const proxy = await listen(
    server.on('close', () => agent.destroy()),
    target,
  );
  proxy.access.url += prefix;
  return proxy;
}

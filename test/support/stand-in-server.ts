import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { onTestFinished } from 'vitest';

/** A web server on loopback for the length of the test. `logins` has the Authorization header of each request with one. */
export async function startStandIn(answer, tls?) {
  const paths: string[] = [];
  const logins: string[] = [];
  const serve = (request, response) => {
    paths.push(request.url);
    if (request.headers.authorization) logins.push(request.headers.authorization);
    answer(request, response);
  };
  const server = tls ? createTlsServer(tls, serve) : createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as any).port}`;
  return { host, url: `${tls ? 'https' : 'http'}://${host}`, paths, logins };
}

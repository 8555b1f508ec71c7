// A stand-in for a chat service's webhook, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { API } from './scenario.js';

export const SECRET_PATH = '/services/T0/B0/hidden-4711';

/** `answer` is a status, `hang` or `cut`. `taken` has the bodies that were answered with 200. */
export async function startReceiver() {
  const receiver = { url: '', answer: 200 as any, headers: {}, tries: [] as any[], taken: [] as any[] };
  const serve = async (request, response) => {
    const raw = await text(request);
    const { answer } = receiver;
    receiver.tries.push({ at: performance.now(), answer, raw, headers: request.headers, path: request.url });
    if (answer === 'cut') request.socket.destroy();
    if (typeof answer !== 'number') return;
    if (answer === 200) receiver.taken.push(JSON.parse(raw));
    response.writeHead(answer, receiver.headers).end(`no such hook: ${request.url}`);
  };
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${(server.address() as any).port}${SECRET_PATH}`;
  return receiver;
}

export async function notifier(s, secret, spec = {}, short = 'chat') {
  const secretRef = await s.secretRef(secret, short);
  await s.apply({
    apiVersion: API,
    kind: 'AddonNotifier',
    metadata: { name: s.name(short) },
    spec: { format: 'JSON', secretRef, ...spec },
  });
}

export const untilTold = (receiver, events, pollOptions?) =>
  expect.poll(() => receiver.taken.map(({ event }) => event), pollOptions).toEqual(events);

/** Waits until the notifier has stored that its receiver has taken every message. */
export const untilSent = (s, short = 'chat') =>
  expect
    .poll(async () => (await s.get('AddonNotifier', short)).status)
    .toSatisfy((status: any) => status?.conditions && !status.pending);

import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { Authority } from '../../src/sandbox/access.js';
import { base64 } from './scenario.js';

/**
 * Serves a validating webhook for one resource in the scenario's namespace. `deny` resolves to why an object is denied.
 * Resolves to the webhook's configuration, which the caller installs.
 */
export async function startWebhook(s, onTestFinished, resource, deny) {
  const authority = await Authority.create('webhook');
  const review = async (request, response) => {
    const { apiVersion, kind, request: asked }: any = await json(request);
    const message = await deny(asked.object);
    const verdict = { uid: asked.uid, allowed: !message, status: { message: message || undefined } };
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ apiVersion, kind, response: verdict }));
  };
  const tls = await authority.serverCertificate();
  const server = createServer(tls, (request, response) => void review(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const kind = 'ValidatingWebhookConfiguration';
  onTestFinished(async () => {
    await s.a.delete(kind, s.id);
    server.close().closeAllConnections();
  });
  const url = `https://127.0.0.1:${(server.address() as any).port}/`;
  const webhook = {
    name: 'guard.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url, caBundle: base64(authority.pair.cert) },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': s.id } },
    rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: [resource], operations: ['CREATE', 'UPDATE'] }],
  };
  return { apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name: s.id }, webhooks: [webhook] };
}

/** Resolves once the server denies the object, which shows that a new webhook or policy is in force. */
export async function untilDenied(s, expect, object) {
  const path = await s.a.path(`${object.apiVersion} ${object.kind}`, undefined, s.id);
  const create = () => s.a.client.request('POST', path, { body: object, query: { dryRun: 'All' } });
  await expect.poll(() => create().then(() => 'admitted', String)).toMatch('denied');
}

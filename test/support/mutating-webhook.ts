import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { Authority } from '../../src/sandbox/access.js';
import { base64, daemonSet, eventually } from './scenario.js';

/** A mutating webhook on loopback for the scenario's DaemonSets. `mutate` gives a JSON patch for each request. */
export async function startMutatingWebhook(s, mutate) {
  const certificate = await new Authority(s.a.info.authority).serverCertificate();
  let calls = 0;
  const answer = async (incoming, outgoing) => {
    const { request, ...review }: any = await json(incoming);
    calls++;
    const response = {
      uid: request.uid,
      allowed: true,
      patchType: 'JSONPatch',
      patch: base64(JSON.stringify(mutate(request))),
    };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  };
  const server = createServer(certificate, (incoming, outgoing) => void answer(incoming, outgoing));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const webhook = {
    name: 'mutate.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${(server.address() as any).port}`, caBundle: base64(s.a.info.access.ca) },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': s.id } },
    rules: [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['daemonsets'], operations: ['CREATE', 'UPDATE'] }],
  };
  await s.a.apply({ apiVersion, kind: 'MutatingWebhookConfiguration', metadata: { name: s.id }, webhooks: [webhook] });
  onTestFinished(async () => {
    await s.a.delete(`${apiVersion} MutatingWebhookConfiguration`, s.id);
    server.close().closeAllConnections();
  });
  await eventually(async () => {
    await s.a.client.preview(await s.a.path('DaemonSet', 'probe', s.id), JSON.stringify(daemonSet('probe')), 'probe');
    if (calls === 0) throw new Error('the webhook is not in force yet');
  });
}

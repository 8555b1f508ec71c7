import { stringify } from 'yaml';
import { Connection } from '../clusters/connection.js';
import { tlsOf } from '../clusters/kubeconfig.js';
import { fixedCredentials } from '../kube/client.js';
import type { KeyPair } from './authority.js';

/** The address, CA and credentials of one of the sandbox's API servers. */
export interface Access {
  url: string;
  ca: string;
  user: KeyPair | { token: string };
}

export function connectTo({ url, ca, user }: Access): Connection {
  const route = { server: url, ca };
  const credentials = fixedCredentials('token' in user ? `Bearer ${user.token}` : undefined);
  return new Connection(route, { tls: tlsOf(route, 'token' in user ? undefined : user), credentials });
}

export function kubeconfigOf({ url, ca, user }: Access): string {
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const credentials =
    'token' in user ? user : { 'client-certificate-data': base64(user.cert), 'client-key-data': base64(user.key) };
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'sandbox', cluster: { server: url, 'certificate-authority-data': base64(ca) } }],
    users: [{ name: 'sandbox', user: credentials }],
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'sandbox' } }],
    'current-context': 'sandbox',
  });
}

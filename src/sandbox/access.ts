import { stringify } from 'yaml';
import { Connection } from '../clusters/connection.js';
import type { KeyPair } from './authority.js';

/** All that it takes to use one of the sandbox's API servers. */
export interface Access {
  url: string;
  ca: string;
  user: KeyPair | { token: string };
}

export function connectTo({ url, ca, user }: Access): Connection {
  const authorization = 'token' in user ? `Bearer ${user.token}` : undefined;
  const credentials = { authorization: () => Promise.resolve(authorization), renew: () => Promise.resolve(false) };
  return new Connection({ server: url, ca }, 'token' in user ? undefined : user, credentials, () => undefined);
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

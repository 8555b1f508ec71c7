// Certificates and kubeconfigs for the sandbox's API servers.
import { isIP } from 'node:net';
import { generate } from 'selfsigned';
import { stringify } from 'yaml';
import { Connection } from '../clusters/connection.js';
import { createTlsOptions } from '../clusters/kubeconfig.js';
import { fixedCredentials } from '../kube/client.js';

/** The address, CA and credentials of one of the sandbox's API servers. */
export interface Access {
  url: string;
  ca: string;
  user: KeyPair | { token: string };
}

export function connectTo({ url, ca, user }: Access): Connection {
  const route = { server: url, ca };
  const authorization = 'token' in user ? `Bearer ${user.token}` : undefined;
  const clientCertificate = 'token' in user ? undefined : user;
  return new Connection(route, {
    tls: createTlsOptions(route, clientCertificate),
    credentials: fixedCredentials(authorization),
  });
}

export function formatKubeconfig({ url, ca, user }: Access): string {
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

export interface KeyPair {
  cert: string;
  key: string;
}

type Extensions = NonNullable<Parameters<typeof generate>[1]>['extensions'];

/** X.509's numbers for the two types of alternative name. */
const DNS_NAME = 2 as const;
const IP_ADDRESS = 7 as const;

/** A throwaway certificate authority. */
export class Authority {
  constructor(readonly pair: KeyPair) {}

  /** A root CA, or an intermediate one if it has an `issuer`. */
  static async create(name: string, issuer?: Authority): Promise<Authority> {
    const pair = await issue(issuer?.pair, { commonName: name }, [
      { name: 'basicConstraints', cA: true, critical: true },
      { name: 'keyUsage', keyCertSign: true, digitalSignature: true, critical: true },
    ]);
    return new Authority(pair);
  }

  /** A serving certificate for 127.0.0.1, and for these DNS names and addresses. */
  serverCertificate(...hosts: string[]): Promise<KeyPair> {
    const altNames = ['127.0.0.1', ...hosts].map((host) =>
      isIP(host) ? { type: IP_ADDRESS, ip: host } : { type: DNS_NAME, value: host },
    );
    return issue(this.pair, { commonName: 'kube-apiserver' }, [
      { name: 'extKeyUsage', serverAuth: true },
      { name: 'subjectAltName', altNames },
    ]);
  }

  /** A cluster administrator's certificate, like those in Cluster API's kubeconfigs. */
  clientCertificate(user: string): Promise<KeyPair> {
    const subject = { organizationName: 'system:masters', commonName: user };
    return issue(this.pair, subject, [{ name: 'extKeyUsage', clientAuth: true }]);
  }
}

/** Without a `ca`, the certificate is self-signed. */
async function issue(
  ca: KeyPair | undefined,
  subject: Record<string, string>,
  extensions: Extensions,
): Promise<KeyPair> {
  const attributes = Object.entries(subject).map(([name, value]) => ({ name, value }));
  const { cert, private: key } = await generate(attributes, { keyType: 'ec', algorithm: 'sha256', ca, extensions });
  return { cert, key };
}

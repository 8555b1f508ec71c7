import { generate } from 'selfsigned';

export interface KeyPair {
  cert: string;
  key: string;
}

type Extensions = NonNullable<Parameters<typeof generate>[1]>['extensions'];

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

  serverCertificate(): Promise<KeyPair> {
    return issue(this.pair, { commonName: 'kube-apiserver' }, [
      { name: 'extKeyUsage', serverAuth: true },
      { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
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

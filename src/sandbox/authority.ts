import { generate } from 'selfsigned';

export interface KeyPair {
  cert: string;
  key: string;
}

const KEY = { keyType: 'ec', algorithm: 'sha256' } as const;

/** A throwaway certificate authority. */
export class Authority {
  constructor(readonly pair: KeyPair) {}

  /** With an `issuer` it is an intermediate. */
  static async create(name: string, issuer?: Authority): Promise<Authority> {
    const made = await generate([{ name: 'commonName', value: name }], {
      ...KEY,
      ca: issuer?.pair,
      extensions: [
        { name: 'basicConstraints', cA: true, critical: true },
        { name: 'keyUsage', keyCertSign: true, digitalSignature: true, critical: true },
      ],
    });
    return new Authority({ cert: made.cert, key: made.private });
  }

  async serverCertificate(): Promise<KeyPair> {
    const made = await generate([{ name: 'commonName', value: 'kube-apiserver' }], {
      ...KEY,
      ca: this.pair,
      extensions: [
        { name: 'extKeyUsage', serverAuth: true },
        { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
      ],
    });
    return { cert: made.cert, key: made.private };
  }

  /** For an administrator, as Cluster API's kubeconfigs are. */
  async clientCertificate(user: string): Promise<KeyPair> {
    const subject = [
      { name: 'organizationName', value: 'system:masters' },
      { name: 'commonName', value: user },
    ];
    const made = await generate(subject, {
      ...KEY,
      ca: this.pair,
      extensions: [{ name: 'extKeyUsage', clientAuth: true }],
    });
    return { cert: made.cert, key: made.private };
  }
}

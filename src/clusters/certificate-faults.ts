import { createPrivateKey, X509Certificate } from 'node:crypto';

/**
 * The faults in a kubeconfig that OpenSSL passes over when it loads one: it drops a CA that it cannot read, and presents
 * no certificate if the key is of another type. Looking for them costs milliseconds, so ask only after a failure.
 */
export class CertificateFaults {
  private readonly cached: { ca?: { fault?: string }; key?: { fault?: string } } = {};

  constructor(
    private readonly ca: string | undefined,
    private readonly certificate: { cert: string; key: string } | undefined,
  ) {}

  inCa(): string | undefined {
    this.cached.ca ??= { fault: this.ca && findCaFault(this.ca) };
    return this.cached.ca.fault;
  }

  inKey(): string | undefined {
    this.cached.key ??= { fault: this.certificate && findKeyFault(this.certificate) };
    return this.cached.key.fault;
  }
}

function findCaFault(bundle: string): string | undefined {
  const blocks = bundle.split(/(?=-----BEGIN CERTIFICATE-----)/).filter((text) => text.startsWith('-----BEGIN CERT'));
  const index = blocks.findIndex(isCorrupt);
  if (index === -1) return undefined;
  const which = blocks.length > 1 ? ` (number ${index + 1} of ${blocks.length})` : '';
  return `certificate-authority-data holds a corrupt certificate${which}`;
}

/** Damage that leaves a certificate readable shows only in its signature, which only a root lets us check. */
function isCorrupt(pem: string): boolean {
  try {
    const certificate = new X509Certificate(pem);
    const { publicKey } = certificate;
    return certificate.checkIssued(certificate) && !certificate.verify(publicKey);
  } catch {
    return true;
  }
}

function findKeyFault({ cert, key }: { cert: string; key: string }): string | undefined {
  try {
    const has = createPrivateKey(key).asymmetricKeyType?.toUpperCase();
    const needs = new X509Certificate(cert).publicKey.asymmetricKeyType?.toUpperCase();
    if (has === needs) return undefined;
    return `client-key-data is an ${has} key, but client-certificate-data is for an ${needs} key`;
  } catch {
    return 'client-certificate-data or client-key-data is corrupt';
  }
}

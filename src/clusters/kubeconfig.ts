// Reads the kubeconfigs of workload clusters. They are not trusted, so nothing here opens a file or runs a command.
import { createSecureContext } from 'node:tls';
import { Lexer } from 'yaml';
import { DEFAULT_LIMITS } from '../api/limits.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import { trustOptions, type TlsOptions } from '../kube/dial.js';
import type { OnDemand } from '../kube/on-demand.js';
import { isJsonObject, stringAt, valueAt, type Json, type JsonObject } from '../lib/json.js';
import { withoutFinalSlashes } from '../lib/urls.js';
import { InputError, within } from '../manifests/errors.js';
import { decodeText } from '../manifests/text.js';
import { readYamlValue } from '../manifests/yaml/reader.js';
import type { Clock } from '../runtime/timings.js';
import { CertificateFaults } from './certificate-faults.js';

/** Where an API server is, and how its certificate is verified. */
export interface ServerRoute {
  server: string;
  ca?: string;
  serverName?: string;
  skipVerify?: boolean;
}

export interface Kubeconfig {
  route: ServerRoute;
  certificate?: { cert: string; key: string };
  /** The TLS options for `route`. */
  tls: TlsOptions;
  faults: CertificateFaults;
  authorization?: string;
}

// A kubeconfig is parsed on the main thread, so it gets far less room than a source.
const MAX_BYTES = 128 * 1024;
const MAX_TOKENS = 5000;
const LIMITS = { ...DEFAULT_LIMITS, maxAliasNodes: 1000 };

const SECRET_SUFFIX = '-kubeconfig';

const BAD_CERTIFICATE = 'client-certificate-data and client-key-data must be a PEM certificate and its key, in base64';

const REFUSED_FOR_USERS: Record<string, string> = {
  exec: 'would run a command in the controller',
  'auth-provider': 'would run a plugin in the controller',
  tokenFile: "would read the controller's files; use token",
  'token-file': "would read the controller's files; use token",
  'client-certificate': "would read the controller's files; use client-certificate-data",
  'client-key': "would read the controller's files; use client-key-data",
  as: 'is not supported',
  'as-groups': 'is not supported',
};

const REFUSED_FOR_CLUSTERS: Record<string, string> = {
  'certificate-authority': "would read the controller's files; use certificate-authority-data",
  'proxy-url': 'is not supported',
};

/** Reads a kubeconfig that anyone with a Secret could have written. Throws an InputError, which quotes no credential. */
export function parseKubeconfig(bytes: Uint8Array): Kubeconfig {
  const file = readBoundedYaml(bytes);
  refuseFields(file, 'user', REFUSED_FOR_USERS);
  refuseFields(file, 'cluster', REFUSED_FOR_CLUSTERS);
  const context = findEntry(file, 'context', file['current-context']);
  const user = findEntry(file, 'user', context.user);
  const config = {
    route: readRoute(findEntry(file, 'cluster', context.cluster)),
    certificate: readCertificate(user),
    authorization: readAuthorization(user),
  };
  if (!config.certificate && !config.authorization) throw new InputError('the user has no certificate and no token');
  // With a token, the server knows the user even if no certificate is presented.
  const faults = new CertificateFaults(config.route.ca, config.authorization ? undefined : config.certificate);
  try {
    return { ...config, faults, tls: createTlsOptions(config.route, config.certificate) };
  } catch {
    throw new InputError(BAD_CERTIFICATE);
  }
}

/** Reading the certificates costs more than a handshake, so it is done once for all tries. Throws if the key does not fit. */
export function createTlsOptions(route: ServerRoute, certificate: Kubeconfig['certificate']): TlsOptions {
  const secureContext = createSecureContext({ ...certificate, ...trustOptions(route.ca) });
  return {
    cert: certificate?.cert,
    secureContext,
    servername: route.serverName,
    rejectUnauthorized: !route.skipVerify,
  };
}

/** The certificates in a bundle, each as base64 with no white space. Parsing one would cost a millisecond. */
export function certificatesIn(bundle: string): string[] {
  const blocks = bundle.matchAll(/-----BEGIN CERTIFICATE-----(\s*MI[\sA-Za-z\d+/=]+)-----END CERTIFICATE-----/g);
  return [...blocks].map(([, body = '']) => body.replace(/\s/g, ''));
}

/** The Cluster that a Secret of this name would contain the kubeconfig of. */
export function clusterOfSecret({ namespace, name }: NamespacedName): NamespacedName | undefined {
  return name.endsWith(SECRET_SUFFIX) ? { namespace, name: name.slice(0, -SECRET_SUFFIX.length) } : undefined;
}

/** One Cluster's kubeconfig, parsed once for each content. */
export class KubeconfigSecret {
  private readonly name: NamespacedName;
  private last: { encoded: string; result: Kubeconfig | Problem } | undefined;
  /** When the Secret was made, or when its content was last seen to change. */
  newSince = 0;

  constructor(
    cluster: NamespacedName,
    private readonly secrets: Pick<OnDemand<DataObject>, 'get' | 'getFresh'>,
    private readonly clock: Clock,
  ) {
    this.name = { namespace: cluster.namespace, name: cluster.name + SECRET_SUFFIX };
  }

  async read(from: 'cache' | 'server'): Promise<Kubeconfig | Problem> {
    const place = `Secret ${this.name.name}`;
    const secret = await (from === 'cache' ? this.secrets.get(this.name) : this.secrets.getFresh(this.name));
    if (!secret) return newProblem('WaitingForCluster', `${place} does not exist yet`);
    const encoded = secret.data?.value;
    if (!encoded) return newProblem('InvalidKubeconfig', `${place} has no key "value"`);
    if (this.last?.encoded !== encoded) {
      this.newSince = this.last ? this.clock() : Date.parse(secret.metadata.creationTimestamp);
      this.last = { encoded, result: parseSecret(`${place}, key value`, encoded) };
    }
    return this.last.result;
  }
}

function readBoundedYaml(bytes: Uint8Array): JsonObject {
  if (bytes.length > MAX_BYTES) throw new InputError(`it is over the limit of ${MAX_BYTES} bytes`);
  const text = decodeText(bytes);
  const tokens = new Lexer().lex(text);
  for (let seen = 0; !tokens.next().done; seen++) {
    if (seen === MAX_TOKENS) throw new InputError(`it is over the limit of ${MAX_TOKENS} YAML tokens`);
  }
  const file = readYamlValue(text, LIMITS);
  if (!isJsonObject(file)) throw new InputError('it is not a kubeconfig');
  return file;
}

function parseSecret(place: string, encoded: string): Kubeconfig | Problem {
  try {
    return within(place, () => parseKubeconfig(Buffer.from(encoded, 'base64')));
  } catch (error) {
    if (error instanceof InputError) return newProblem('InvalidKubeconfig', error.message);
    throw error;
  }
}

function entriesIn(file: JsonObject, section: string): Json[] {
  const list = file[`${section}s`];
  return Array.isArray(list) ? list : [];
}

function refuseFields(file: JsonObject, section: string, refused: Record<string, string>): void {
  entriesIn(file, section).forEach((item, index) => {
    for (const [field, why] of Object.entries(refused)) {
      if (valueAt(item, section, field)) throw new InputError(`${section}s[${index}].${section}.${field} ${why}`);
    }
  });
}

/** The entry of that name, or with no name the only entry. */
function findEntry(file: JsonObject, section: string, name: Json | undefined): JsonObject {
  const list = entriesIn(file, section);
  const onlyItem = list.length === 1 ? list[0] : undefined;
  const item = name ? list.find((candidate) => valueAt(candidate, 'name') === name) : onlyItem;
  const entry = valueAt(item, section);
  if (isJsonObject(entry)) return entry;
  throw new InputError(`${section === 'context' ? 'current-context' : 'the context'} names none of the ${section}s`);
}

function readRoute(cluster: JsonObject): ServerRoute {
  const server = stringAt(cluster, 'server') ?? '';
  const url = URL.canParse(server) ? new URL(server) : undefined;
  if (url?.protocol !== 'https:') throw new InputError('server must be an https URL');
  const ca = decodeField(cluster, 'certificate-authority-data');
  if (ca !== undefined && certificatesIn(ca).length === 0) {
    throw new InputError('certificate-authority-data is not a PEM certificate in base64');
  }
  return {
    server: url.origin + withoutFinalSlashes(url.pathname),
    ca,
    serverName: stringAt(cluster, 'tls-server-name'),
    skipVerify: cluster['insecure-skip-tls-verify'] === true,
  };
}

function readCertificate(user: JsonObject): Kubeconfig['certificate'] {
  const cert = decodeField(user, 'client-certificate-data');
  const key = decodeField(user, 'client-key-data');
  if (cert === undefined && key === undefined) return undefined;
  if (cert && key) return { cert, key };
  throw new InputError(BAD_CERTIFICATE);
}

function readAuthorization(user: JsonObject): string | undefined {
  const token = stringAt(user, 'token')?.trim();
  const username = stringAt(user, 'username');
  if (token && /[^ -~]/.test(token)) throw new InputError('token holds a character that HTTP does not allow');
  if (token) return `Bearer ${token}`;
  return username && `Basic ${Buffer.from(`${username}:${stringAt(user, 'password') ?? ''}`).toString('base64')}`;
}

function decodeField(parent: JsonObject, field: string): string | undefined {
  const text = stringAt(parent, field);
  return text && Buffer.from(text, 'base64').toString();
}

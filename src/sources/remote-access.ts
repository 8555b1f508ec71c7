import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { isJsonObject, parseJson, stringAt, valueAt } from '../api/json.js';
import type { Limits } from '../api/limits.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { withoutFinalSlashes } from '../api/urls.js';
import type { Track } from '../runtime/dependencies.js';
import { Programs } from '../runtime/program.js';
import { DataObjects } from './data-objects.js';

/** What Git and Helm need to download. */
export interface FetchOptions {
  programs: Programs;
  limits: Limits;
  /** From --ca-file. */
  authority?: string;
}

type Key = 'username' | 'password' | 'bearerToken' | '.dockerconfigjson' | 'identity' | 'known_hosts';

/** What a `secretRef` holds. The keys are Flux's. Beside `identity`, `password` is the key's passphrase. */
export type RemoteAccess = Partial<Record<Key | 'ca.crt' | 'tls.crt' | 'tls.key', string>>;

const DOCKER_HUB = /^((index|registry-1|registry)\.)?docker\.io(?=\/|$)/;

export async function readAccess(
  objects: DataObjects,
  namespace: string,
  secretRef: { name: string } | undefined,
  track: Track,
): Promise<{ access: RemoteAccess } | Problem> {
  if (!secretRef) return { access: {} };
  const found = await objects.values({ kind: 'Secret', namespace, name: secretRef.name }, track);
  if (isProblem(found)) return { ...found, message: `secretRef: ${found.message}` };
  const data = found.data as Record<string, string | undefined>;
  // A Secret made from a file usually ends in a newline that is no part of the value.
  const [username, password] = [data.username, data.password].map((text) => text?.replace(/\r?\n$/, ''));
  const earlierNames = { 'ca.crt': data.caFile, 'tls.crt': data.certFile, 'tls.key': data.keyFile };
  const access = { ...earlierNames, ...data, username, password, bearerToken: data.bearerToken?.trim() };
  const fault = faultOf(access);
  return fault ? { reason: 'SourceUnreadable', message: `secretRef: Secret ${secretRef.name} ${fault}` } : { access };
}

function faultOf(access: RemoteAccess): string | undefined {
  const { username, password, identity, bearerToken = '', '.dockerconfigjson': config } = access;
  if ((username === undefined) !== (password === undefined) && !identity) return 'needs both username and password';
  if (!access['tls.crt'] !== !access['tls.key']) return 'needs both tls.crt and tls.key';
  if (/[^!-~]|["\\]/.test(bearerToken)) return 'has a bearerToken with a character that no token has';
  if (config && !isJsonObject(valueAt(parseJson(config), 'auths')))
    return 'has a .dockerconfigjson that is not JSON with "auths"';
  return undefined;
}

/**
 * A Docker config with the one login for `oci://host/path`. Nothing else of the Secret's config is passed on, since a
 * credential helper in it would be run.
 */
export function registryConfig(repository: string, access: RemoteAccess): string {
  const address = repository.replace('oci://', '');
  const [host = ''] = address.split('/');
  const normalized = (text: string): string =>
    `${withoutFinalSlashes(text.replace(/^\w+:\/\//, '').replace(/\/v[12]\/?$/, '')).replace(DOCKER_HUB, 'docker.io')}/`;
  const [, listed] =
    loginsOf(access)
      .filter(([key]) => normalized(address).startsWith(normalized(key)))
      .sort(([a], [b]) => normalized(b).length - normalized(a).length)[0] ?? [];
  const given =
    access.username === undefined && !access.bearerToken ? listed : { ...access, registrytoken: access.bearerToken };
  const field = (name: string): string | undefined => stringAt(given, name);
  const auth = field('auth') ?? (field('username') && base64(`${field('username')}:${field('password') ?? ''}`));
  const login = { auth, identitytoken: field('identitytoken'), registrytoken: field('registrytoken') };
  const keys = DOCKER_HUB.test(host) ? [host, 'https://index.docker.io/v1/'] : [host];
  return JSON.stringify({ auths: Object.fromEntries(keys.map((key) => [key, login])) });
}

/** The value of the Authorization header, if there are credentials for one. */
export function authorizationHeader({ username, password, bearerToken }: RemoteAccess): string | undefined {
  if (bearerToken) return `Bearer ${bearerToken}`;
  return username === undefined ? undefined : `Basic ${base64(`${username}:${password}`)}`;
}

/** The values that no message may show. */
export function secretsOf(access: RemoteAccess): string[] {
  const { username, password, identity, bearerToken, 'tls.key': key } = access;
  const withPassword = password ? [password, encodeURIComponent(password), `${username}:${password}`] : [];
  const ofRegistries = loginsOf(access).flatMap(([, login]) =>
    ['auth', 'password', 'identitytoken', 'registrytoken'].map((name) => stringAt(login, name)),
  );
  return [...withPassword, identity, bearerToken, key, ...ofRegistries].filter((secret) => secret !== undefined);
}

/** The usual CAs and those that were added, or undefined if none was. */
export function authoritiesOf(access: RemoteAccess, authority: string | undefined): string[] | undefined {
  const added = [access['ca.crt'] || [], authority || []].flat();
  return added.length > 0 ? [...added, ...rootCertificates] : undefined;
}

/** Writes the CAs and the client certificate for another program. Resolves to the paths of those that there are. */
export async function writeTls(
  folder: string,
  access: RemoteAccess,
  authority: string | undefined,
): Promise<{ ca?: string; cert?: string; key?: string }> {
  const texts = { ca: authoritiesOf(access, authority)?.join('\n'), cert: access['tls.crt'], key: access['tls.key'] };
  const paths: Record<string, string> = {};
  for (const [name, text] of Object.entries(texts))
    if (text) await writeFile((paths[name] = join(folder, `${name}.pem`)), text, { mode: 0o600 });
  return paths;
}

function loginsOf({ '.dockerconfigjson': config = '' }: RemoteAccess): [string, unknown][] {
  return Object.entries(valueAt(parseJson(config), 'auths') ?? {});
}

function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

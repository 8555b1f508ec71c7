// The login and the certificates in a `secretRef`, and the rules on which server may get them.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { Mirror } from '../../api/layers.js';
import type { Limits } from '../../api/limits.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { isJsonObject, parseJson, stringAt, valueAt } from '../../lib/json.js';
import { hostOf, withoutFinalSlashes } from '../../lib/urls.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Programs } from '../../runtime/program.js';
import type { DataObjects } from '../data/data-objects.js';

/** What the controller and the commands are told about downloads. */
export interface FetchSettings {
  limits: Limits;
  mirrors: readonly Mirror[];
  /** A folder with the login for `mirrors`: a file for each key of a `secretRef`. */
  mirrorLogin?: string;
  /** More CAs for charts and Git, in PEM. */
  authority?: string;
  /** The environment from which Helm and Git get their PATH and their proxies. */
  env: NodeJS.ProcessEnv;
}

/** What a download needs. */
export interface FetchOptions {
  programs: Programs;
  limits: Limits;
  /** From --ca-file. */
  authority?: string;
  /** For a command's --show-secrets: an error has all that Git or kustomize printed. */
  showSecrets?: boolean;
}

type Key = 'username' | 'password' | 'bearerToken' | '.dockerconfigjson' | 'identity' | 'known_hosts';

/** What a `secretRef` contains. The keys are Flux's. Beside `identity`, `password` is the key's passphrase. */
export type RemoteAccess = Partial<Record<Key | 'ca.crt' | 'tls.crt' | 'tls.key', string>>;

export type RegistryLogin =
  | { kind: 'anonymous' }
  /** `username:password` in base64. */
  | { kind: 'password'; encoded: string }
  /** A token that the registry takes as it is. */
  | { kind: 'accessToken'; token: string }
  /** A token that the registry's token service exchanges for an access token. */
  | { kind: 'refreshToken'; token: string };

export const LOGIN_NEEDS_TLS =
  "http:// would send the secretRef's login unencrypted. Use https://, or allow that with plainHTTP: true";

const DOCKER_HUB = /^((index|registry-1|registry)\.)?docker\.io(?=\/|$)/;

export async function readAccess(
  objects: DataObjects,
  namespace: string,
  secretRef: { name: string } | undefined,
  track: Track,
): Promise<{ access: RemoteAccess } | Problem> {
  if (!secretRef) return { access: {} };
  const secret = await objects.values({ kind: 'Secret', namespace, name: secretRef.name }, track);
  if (isProblem(secret)) return { ...secret, message: `secretRef: ${secret.message}` };
  return parseAccess(secret.data as Record<string, string>, `secretRef: Secret ${secretRef.name}`);
}

/** `holder` names the Secret in messages. */
export function parseAccess(data: Partial<Record<string, string>>, holder: string): { access: RemoteAccess } | Problem {
  const username = withoutFinalNewline(data.username);
  const password = withoutFinalNewline(data.password);
  const earlierNames = { 'ca.crt': data.caFile, 'tls.crt': data.certFile, 'tls.key': data.keyFile };
  const access = { ...earlierNames, ...data, username, password, bearerToken: data.bearerToken?.trim() };
  const fault = findFault(access);
  return fault ? newProblem('SourceUnreadable', `${holder} ${fault}`) : { access };
}

/** A Secret made from a file usually ends in a newline that is no part of the value. */
function withoutFinalNewline(text: string | undefined): string | undefined {
  return text?.replace(/\r?\n$/, '');
}

function findFault(access: RemoteAccess): string | undefined {
  const { username, password, identity, bearerToken = '', '.dockerconfigjson': config } = access;
  if ((username === undefined) !== (password === undefined) && !identity) return 'needs both username and password';
  if (!access['tls.crt'] !== !access['tls.key']) return 'needs both tls.crt and tls.key';
  if (/[^!-~]|["\\]/.test(bearerToken)) return 'has a bearerToken with a character that no token has';
  if (config && !isJsonObject(valueAt(parseJson(config), 'auths')))
    return 'has a .dockerconfigjson that is not JSON with "auths"';
  return undefined;
}

/** The Secret's own login, or else the one that its Docker config has for the longest prefix of `oci://host/path`. */
export function registryLogin(reference: string, access: RemoteAccess): RegistryLogin {
  const { username, password, bearerToken } = access;
  if (bearerToken) return { kind: 'accessToken', token: bearerToken };
  if (username !== undefined) return { kind: 'password', encoded: base64(`${username}:${password}`) };
  const listed = findDockerLogin(reference, access);
  const field = (name: string): string => stringAt(listed, name) ?? '';
  if (field('registrytoken')) return { kind: 'accessToken', token: field('registrytoken') };
  if (field('identitytoken')) return { kind: 'refreshToken', token: field('identitytoken') };
  if (field('auth')) return { kind: 'password', encoded: field('auth') };
  if (field('username')) return { kind: 'password', encoded: base64(`${field('username')}:${field('password')}`) };
  return { kind: 'anonymous' };
}

function findDockerLogin(reference: string, access: RemoteAccess): unknown {
  const matching = dockerLogins(access).filter(([key]) => registryPrefix(reference).startsWith(registryPrefix(key)));
  const [longest] = matching.sort(([a], [b]) => registryPrefix(b).length - registryPrefix(a).length);
  return longest?.[1];
}

function registryPrefix(address: string): string {
  const bare = withoutFinalSlashes(address.replace(/^\w+:\/\//, '').replace(/\/v[12]\/?$/, ''));
  return `${bare.replace(DOCKER_HUB, 'docker.io')}/`;
}

/**
 * What `url` may get of a Secret that was given for `named`. Another host, such as a mirror, gets no login but the one
 * that a Docker config has for it.
 */
export function accessFor(url: string, named: string, access: RemoteAccess): RemoteAccess {
  if (hostOf(url) === hostOf(named)) return access;
  return { 'ca.crt': access['ca.crt'], '.dockerconfigjson': access['.dockerconfigjson'] };
}

/** Whether a request to `url` would show the login to anyone on the way, without the user having allowed that. */
export function exposesLogin(url: string, access: RemoteAccess, plainHTTP: boolean | undefined): boolean {
  return url.startsWith('http:') && !plainHTTP && authorizationHeader(access) !== undefined;
}

/** The value of the Authorization header, if there are credentials for one. */
export function authorizationHeader({ username, password, bearerToken }: RemoteAccess): string | undefined {
  if (bearerToken) return `Bearer ${bearerToken}`;
  return username === undefined ? undefined : `Basic ${base64(`${username}:${password}`)}`;
}

/** The values that no message may show. */
export function secretValuesIn(access: RemoteAccess): string[] {
  const { username, password, identity, bearerToken, 'tls.key': key } = access;
  const withPassword = password ? [password, encodeURIComponent(password), `${username}:${password}`] : [];
  const ofRegistries = dockerLogins(access).flatMap(([, login]) =>
    ['auth', 'password', 'identitytoken', 'registrytoken'].map((name) => stringAt(login, name)),
  );
  return [...withPassword, identity, bearerToken, key, ...ofRegistries].filter((secret) => secret !== undefined);
}

/** The usual CAs and those that were added, or undefined if none was. */
export function trustedAuthorities(access: RemoteAccess, authority: string | undefined): string[] | undefined {
  const added = [access['ca.crt'], authority].filter((pem): pem is string => Boolean(pem));
  return added.length > 0 ? [...added, ...rootCertificates] : undefined;
}

/** Writes the CAs and the client certificate for another program. Resolves to the paths of those that there are. */
export async function writeTls(
  folder: string,
  access: RemoteAccess,
  authority: string | undefined,
): Promise<{ ca?: string; cert?: string; key?: string }> {
  const texts = {
    ca: trustedAuthorities(access, authority)?.join('\n'),
    cert: access['tls.crt'],
    key: access['tls.key'],
  };
  const paths: Record<string, string> = {};
  for (const [name, text] of Object.entries(texts)) {
    if (!text) continue;
    const path = join(folder, `${name}.pem`);
    await writeFile(path, text, { mode: 0o600 });
    paths[name] = path;
  }
  return paths;
}

function dockerLogins({ '.dockerconfigjson': config = '' }: RemoteAccess): [string, unknown][] {
  return Object.entries(valueAt(parseJson(config), 'auths') ?? {});
}

function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

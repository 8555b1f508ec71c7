import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { Limits } from '../api/limits.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { Track } from '../runtime/dependencies.js';
import type { Programs } from '../runtime/program.js';
import type { DataObjects } from './data-objects.js';

/** What Git and Helm need to download. */
export interface FetchOptions {
  programs: Programs;
  limits: Limits;
  /** From --ca-file. */
  authority?: string;
}

/** What a `secretRef` holds. The keys are Flux's. */
export type RemoteAccess = Partial<Record<'username' | 'password' | 'ca.crt' | 'identity' | 'known_hosts', string>>;

export async function readAccess(
  objects: DataObjects,
  namespace: string,
  secretRef: { name: string } | undefined,
  track: Track,
): Promise<{ access: RemoteAccess } | Problem> {
  if (!secretRef) return { access: {} };
  const found = await objects.values({ kind: 'Secret', namespace, name: secretRef.name }, track);
  if (isProblem(found)) return { ...found, message: `secretRef: ${found.message}` };
  const access = found.data as RemoteAccess;
  if ((access.username === undefined) !== (access.password === undefined)) {
    const message = `secretRef: Secret ${secretRef.name} needs both username and password`;
    return { reason: 'SourceUnreadable', message };
  }
  // A Secret made from a file usually ends in a newline that is no part of the value.
  const [username, password] = [access.username, access.password].map((text) => text?.replace(/\r?\n$/, ''));
  return { access: { ...access, username, password } };
}

/** The values that no message may show. */
export function secretsOf({ username, password, identity }: RemoteAccess): string[] {
  const withPassword = password ? [password, encodeURIComponent(password), `${username}:${password}`] : [];
  return identity ? [...withPassword, identity] : withPassword;
}

/** A file with the usual CAs and these, or undefined if there are none to add. */
export async function writeTrust(folder: string, authorities: (string | undefined)[]): Promise<string | undefined> {
  const added = authorities.filter(Boolean);
  if (added.length === 0) return undefined;
  const file = join(folder, 'ca.crt');
  await writeFile(file, [...added, ...rootCertificates].join('\n'));
  return file;
}

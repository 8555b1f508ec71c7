// Runs the real sops, with the age identities of one Secret and nothing else: no file, no agent and no cloud identity.
import type { Limits } from '../../api/limits.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { sha256 } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import type { Track } from '../../runtime/dependencies.js';
import { asProgramError, ProgramReport, type Programs } from '../../runtime/program.js';
import type { DataObjects } from '../data/data-objects.js';
import { joinSections, withPlaceholders, type EncryptedFile, type SopsFormat } from './encrypted-file.js';

/** The keys of a set. */
export type Decryption =
  | { state: 'Off' }
  | { state: 'Ready'; secretName: string; identities: string }
  /** That matters only to a build that has an encrypted file. */
  | { state: 'Unreadable'; problem: Problem }
  /** A command has no keys, and puts placeholders in the place of encrypted values. */
  | { state: 'Placeholders'; forAnyKey?: boolean };

export const NO_DECRYPTION: Decryption = { state: 'Off' };

export async function readDecryption(
  objects: Pick<DataObjects, 'values'>,
  { metadata: { namespace }, spec }: ResourceSet,
  track: Track,
): Promise<Decryption> {
  const name = spec.decryption?.secretRef.name;
  if (name === undefined) return NO_DECRYPTION;
  const secret = await objects.values({ kind: 'Secret', namespace, name }, track);
  if (isProblem(secret)) return { state: 'Unreadable', problem: secret };
  const files = Object.entries(secret.data as Record<string, string>).filter(([key]) => key.endsWith('.agekey'));
  // Another form of identity would have sops run a plugin, or ask for a passphrase.
  const identities = files.flatMap(([, text]) => text.match(/\bAGE-SECRET-KEY-(PQ-)?1[A-Z\d]+/g) ?? []);
  if (identities.length > 0) return { state: 'Ready', secretName: name, identities: identities.join('\n') };
  const message = `Secret ${name} has no AGE-SECRET-KEY under a key that ends in .agekey. No other kind of key is used`;
  return { state: 'Unreadable', problem: newProblem('SourceUnreadable', message) };
}

/** Changes whenever a build with these keys may end differently. Undefined for a set with no `decryption`. */
export function digestKeys(decryption = NO_DECRYPTION): string | undefined {
  if (decryption.state === 'Off') return undefined;
  if (decryption.state === 'Unreadable') return sha256(decryption.problem.message);
  return decryption.state === 'Ready' ? sha256(decryption.identities) : decryption.state;
}

/** Such a build only shows what a folder has, so it refuses no encrypted file. */
export function takesAnyKey(decryption: Decryption): boolean {
  return decryption.state === 'Placeholders' && decryption.forAnyKey === true;
}

/** Throws an InputError that says why not. */
export async function decrypt(
  programs: Programs,
  limits: Limits,
  decryption: Decryption,
  file: EncryptedFile,
): Promise<Buffer> {
  const { format, sections, otherKey } = file;
  if (otherKey && !takesAnyKey(decryption))
    throw new InputError(`it is encrypted for ${otherKey}, and only age keys are used. Encrypt it for age alone`);
  if (decryption.state === 'Placeholders') return Buffer.from(withPlaceholders(file, limits));
  if (decryption.state === 'Off')
    throw new InputError('it is encrypted with SOPS, and nothing decrypts it. Give the set a decryption.secretRef');
  if (decryption.state === 'Unreadable') {
    const { reason, message } = decryption.problem;
    throw new InputError(`it is encrypted with SOPS, and the set's decryption cannot be used: ${message}`, undefined, {
      reason,
    });
  }
  const parts: Buffer[] = [];
  for (const { text, isEncrypted } of sections)
    parts.push(isEncrypted ? await runSops(programs, decryption, format, text) : Buffer.from(text));
  return parts.length === 1 ? Buffer.concat(parts) : Buffer.from(joinSections(parts.map(String)));
}

async function runSops(
  programs: Programs,
  { secretName, identities }: Extract<Decryption, { state: 'Ready' }>,
  format: SopsFormat,
  input: string,
): Promise<Buffer> {
  const args = ['--config=/dev/null', 'decrypt', `--input-type=${format}`, `--output-type=${format}`];
  const env = { SOPS_AGE_KEY: identities, SOPS_DISABLE_VERSION_CHECK: 'true' };
  const bounds = { time: 'maxRenderMs', output: 'maxSourceBytes' } as const;
  try {
    return await programs.inScratch((folder) =>
      programs.run({ program: 'sops', args, folder, env, input, isAlone: true, ...bounds }),
    );
  } catch (error) {
    if (error instanceof ProgramReport) throw new InputError(explainFailure(error.secretOutput(), secretName, input));
    const { message, retry } = asProgramError(error);
    throw new InputError(message, undefined, { retry });
  }
}

/** sops's own words may quote the file, or digests of its values. */
function explainFailure(output: string, secretName: string, input: string): string {
  if (/data key/i.test(output)) {
    const recipients = [...new Set(input.match(/\bage1[a-z\d]{58}\b/g))].slice(0, 3);
    const wanted = recipients.length > 0 ? `. It is encrypted for ${recipients.join(' and ')}` : '';
    return `no age key in Secret ${secretName} decrypts it${wanted}`;
  }
  if (/\bMAC\b|could not decrypt|authentication failed|does not match sops|metadata not found/i.test(output))
    return 'it was changed after it was encrypted: its MAC or a value does not match. Edit it with sops';
  return 'sops cannot read it. To see why, run sops decrypt on it';
}

// What a build from a repository needs, and what it gives.
import { within } from '../../manifests/errors.js';
import type { FetchOptions } from '../remote/access.js';
import { decrypt, NO_DECRYPTION, type Decryption } from '../sops/decryptor.js';
import type { EncryptedFile } from '../sops/encrypted-file.js';
import type { FetchBase } from './remote-bases.js';
import { labelOf } from './staging.js';

/** A file as it is in the repository or, with `isOutput`, what kustomize printed for the folder at `path`. */
export interface BuiltFile {
  path: string;
  text: string;
  isOutput?: true;
  /** Each of its objects may have a decrypted value. */
  isSecret?: true;
  /** For a value file, its decrypted values. */
  secrets?: string[];
}

export interface DirectoryBuilder extends Pick<FetchOptions, 'programs' | 'limits' | 'showSecrets'> {
  decryption?: Decryption;
  /** Without it, a remote base is refused. */
  fetchBase?: FetchBase;
}

/** The content of the encrypted file at `path`. */
export async function openEncrypted(builder: DirectoryBuilder, path: string, file: EncryptedFile): Promise<Buffer> {
  const { programs, limits, decryption = NO_DECRYPTION } = builder;
  return decrypt(programs, limits, decryption, file).catch((error: unknown) => failAt(path, error));
}

/** Throws the error. An InputError gets the file as its place. */
export function failAt(path: string, error: unknown): never {
  return within(labelOf(path), () => {
    throw error;
  });
}

// A Flux artifact: a gzipped tar archive that source-controller serves over plain HTTP.
import { createHash } from 'node:crypto';
import { overLimit, type Limits } from '../../api/limits.js';
import { InputError } from '../../manifests/errors.js';
import type { FetchOptions } from '../remote/access.js';
import { download } from '../remote/http.js';
import { gunzipWithin, readTar } from '../remote/tar.js';
import { MemoryTree, type NonFile } from '../remote/tree.js';

export interface FluxArtifact {
  url: string;
  /** `algorithm:hex`. */
  digest: string;
  revision: string;
  size?: number;
}

const MAX_FILES = 50_000;

/** Throws an InputError. Nothing is unpacked before the digest has been checked. */
export async function downloadArtifact(
  options: FetchOptions,
  { url, digest, size = 0 }: FluxArtifact,
): Promise<MemoryTree> {
  const [algorithm = ''] = digest.split(':');
  const address = URL.parse(url);
  if (!address || !/^https?:$/.test(address.protocol)) throw new InputError('its URL is not an HTTP one');
  if (!/^sha(256|384|512)$/.test(algorithm))
    throw new InputError(`its digest is not SHA-256, SHA-384 or SHA-512, but "${algorithm}"`);
  if (size > options.limits.maxSourceBytes) throw new InputError(overLimit('maxSourceBytes', options.limits));
  const { body: archive } = await download({ url: address, server: 'inCluster' }, options).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(`${address.host} does not serve it: ${error.message}`, undefined, { retry: 'backoff' });
  });
  const actual = `${algorithm}:${createHash(algorithm).update(archive).digest('hex')}`;
  if (actual !== digest)
    throw new InputError(`it has the digest ${actual}, and its source says ${digest}`, undefined, { retry: 'backoff' });
  return unpack(archive, options.limits);
}

async function unpack(archive: Buffer, limits: Limits): Promise<MemoryTree> {
  const tar = await gunzipWithin(archive, limits.maxSourceBytes, limits);
  const entries = await readTar(tar, { files: MAX_FILES }, MAX_FILES);
  const files = entries.map(({ path, steps, content }): [string, Uint8Array | NonFile] => {
    if (steps[0] === '' || steps.includes('..')) throw new InputError(`the archive's ${path} lies outside it`);
    return [steps.filter(Boolean).join('/'), content ?? 'link'];
  });
  return new MemoryTree(new Map(files));
}

import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { overLimit, type Limits } from '../../api/limits.js';
import { InputError } from '../../manifests/errors.js';

export interface TarEntry {
  path: string;
  /** The parts of the path, without any `.`. */
  steps: string[];
  /** A link or a device has no content. */
  content?: Buffer;
}

export function gunzipWithin(archive: Buffer, maxBytes: number, limits: Limits): Promise<Buffer> {
  return promisify(gunzip)(archive, { maxOutputLength: Math.max(maxBytes, 1) }).catch(
    (error: NodeJS.ErrnoException) => {
      throw new InputError(
        error.code === 'ERR_BUFFER_TOO_LARGE' ? overLimit('maxSourceBytes', limits) : 'it is not a gzipped archive',
      );
    },
  );
}

/** Everything in the archive but its folders. Each entry is taken from `left.files`, which began as `maxFiles`. */
export function readTar(tar: Buffer, left: { files: number }, maxFiles: number): Promise<TarEntry[]> {
  return new Promise((resolve, reject) => {
    const entries: TarEntry[] = [];
    const refuse = (why: string): void => reject(new InputError(why));
    // The parser would unpack a second layer of compression, with no bound.
    if (tar.toString('latin1', 257, 262) !== 'ustar' || tar[0] === 0x1f) return refuse('it is not a tar archive');
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    parser.on('entry', (entry: ReadEntry) => {
      const named = { path: entry.path, steps: entry.path.split(/[/\\]/).filter((step) => step !== '.') };
      const chunks: Buffer[] = [];
      if (--left.files < 0) refuse(`the archive has more than ${maxFiles} files`);
      else if (entry.type === 'File') entry.on('end', () => entries.push({ ...named, content: Buffer.concat(chunks) }));
      else if (entry.type !== 'Directory') entries.push(named);
      entry.on('data', (chunk: Buffer) => chunks.push(chunk));
    });
    parser.on('error', () => refuse('the archive is damaged')).on('end', () => resolve(entries));
    parser.end(tar);
  });
}

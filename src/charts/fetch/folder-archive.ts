import { gzipSync } from 'node:zlib';
import type { BuiltFile } from '../../sources/directory/builder.js';
import { tarFiles } from './archive.js';

const GZIP_SYSTEM_BYTE = 9;
const archives = new WeakMap<BuiltFile[], Buffer>();

/**
 * The archive of a chart's folder. Its digest says whether the chart is new, and so whether its values are generated anew.
 * Compressed data differs between processors and systems, so nothing is compressed.
 */
export function packFolder(files: BuiltFile[]): Buffer {
  const known = archives.get(files);
  if (known) return known;
  const archive = gzipSync(tarFiles(files.map(({ path, text }) => [path, Buffer.from(text, 'latin1')])), { level: 0 });
  archive[GZIP_SYSTEM_BYTE] = 0;
  archives.set(files, archive);
  return archive;
}

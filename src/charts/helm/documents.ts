// Most of a chart's documents are the same on all clusters, so each is in memory once.
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import type { ChartFile } from '../../manifests/job.js';

const FILE_BYTES = 256;
const REFERENCE_BYTES = 8;
/** A document that only one cluster has must not stay. */
const UNUSED_MS = 60_000;

const known = new LoadingCache<ChartFile>(IN_MEMORY_BOUND);

/**
 * Replaces each file by an equal one that is in memory already. A file with looked-up values is never shared. `size` is
 * the bytes that the result adds.
 */
export function shareDocuments(documents: readonly ChartFile[]): { files: ChartFile[]; size: number } {
  let size = FILE_BYTES;
  const files = documents.map((file) => {
    const key = `${file.digest} ${file.place}`;
    const equal = file.lookedUp ? undefined : known.renew(key);
    if (equal) {
      size += REFERENCE_BYTES;
      return equal;
    }
    const fileSize = file.text.length + FILE_BYTES;
    if (!file.lookedUp) known.set(key, file, { size: fileSize, ttl: UNUSED_MS });
    size += fileSize;
    return file;
  });
  return { files, size };
}

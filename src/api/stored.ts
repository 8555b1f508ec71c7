import { gzipSync } from 'node:zlib';
import { canonicalJson } from './json.js';

export const MAX_UNPACKED_BYTES = 16 * 1024 * 1024;

/** Gzipped JSON in base64, for a Secret's `data`. */
export function packed(content: object): string {
  return gzipSync(canonicalJson(content)).toString('base64');
}

import { gunzipSync, gzipSync } from 'node:zlib';
import type { ZodType } from 'zod';
import { canonicalJson, parseJson, valueAt } from './json.js';

const MAX_BYTES = 16 * 1024 * 1024;

/** Gzipped JSON in base64, for a Secret's `data`. */
export function packed(content: object): string {
  return gzipSync(canonicalJson(content)).toString('base64');
}

/** Undefined if it is not what `packed` makes. */
export function unpacked(encoded = ''): unknown {
  try {
    return parseJson(gunzipSync(Buffer.from(encoded, 'base64'), { maxOutputLength: MAX_BYTES }).toString());
  } catch {
    return undefined;
  }
}

/** What was stored, or what is wrong with it, in words that follow its name. `advice` is for one that is damaged. */
export function opened<T>(content: unknown, schema: ZodType<T>, newestFormat: number, advice = ''): T | string {
  const format = valueAt(content, 'format');
  if (typeof format === 'number' && format > newestFormat) return `has format ${format}, which needs a newer Outfitter`;
  return schema.safeParse(content).data ?? `is damaged${advice && `. ${advice}`}`;
}

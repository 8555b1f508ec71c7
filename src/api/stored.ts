import { gunzipSync, gzipSync } from 'node:zlib';
import type { ZodType } from 'zod';
import { canonicalJson, parseJson, valueAt } from './json.js';

export const MAX_UNPACKED_BYTES = 16 * 1024 * 1024;

/** Gzipped JSON in base64, for a Secret's `data`. */
export function packed(content: object): string {
  return gzipSync(canonicalJson(content)).toString('base64');
}

/** Undefined if it is not what `packed` makes, or needs more than is left of `budget`, which it draws on. */
export function unpacked(encoded = '', budget = { bytes: MAX_UNPACKED_BYTES }): unknown {
  const maxOutputLength = Math.min(budget.bytes, MAX_UNPACKED_BYTES);
  try {
    const bytes = gunzipSync(Buffer.from(encoded, 'base64'), { maxOutputLength });
    budget.bytes -= bytes.length;
    return parseJson(bytes.toString());
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') budget.bytes -= maxOutputLength;
    return undefined;
  }
}

/** What was stored, or what is wrong with it, in words that follow its name. `advice` is for one that is damaged. */
export function opened<T>(content: unknown, schema: ZodType<T>, newestFormat: number, advice = ''): T | string {
  const format = valueAt(content, 'format');
  if (typeof format === 'number' && format > newestFormat) return `has format ${format}, which needs a newer Outfitter`;
  return schema.safeParse(content).data ?? `is damaged${advice && `. ${advice}`}`;
}

// Packs the documents of a set's objects and of a chart's render. Many clusters get the same large CRDs, so each large
// text is compressed once. A gzip file may be several files joined, and unpacks to their texts in a row.
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import { canonicalJson, sha256 } from '../lib/json.js';

interface WithBody {
  body: string;
}

const LARGE_LENGTH = 32 * 1024;
const LARGE_MS = 60_000;

const compress = promisify(gzip);

/** The key is a digest that is computed here, because one that a workload cluster has stored is not to be trusted. */
const packedTexts = new LoadingCache<Buffer>(IN_MEMORY_BOUND, ({ buffer }) => ({
  size: buffer.byteLength,
  ttl: LARGE_MS,
}));

/** A digest of the objects, which shows whether their document has been edited. */
export function contentsId(objects: readonly WithBody[]): string {
  return sha256(canonicalJson(objects.map((object) => ({ ...object, body: sha256(object.body) })))).slice(0, 16);
}

/** The gzipped JSON of `{format, objects}`. */
export function packContents(format: number, objects: readonly WithBody[]): Promise<Buffer> {
  return packList({ format }, 'objects', objects, 'body');
}

/** The gzipped JSON of `head` with a list under `listKey`. Each item has a text under `textKey`, which may be large. */
export async function packList<Key extends string>(
  head: { format: number; [key: string]: unknown },
  listKey: string,
  items: readonly Record<Key, string>[],
  textKey: Key,
): Promise<Buffer> {
  const files: Promise<Buffer>[] = [];
  let json = `${canonicalJson(head).slice(0, -1)},"${listKey}":[`;
  for (const [index, { [textKey]: text, ...rest }] of items.entries()) {
    json += `${index > 0 ? ',' : ''}{"${textKey}":`;
    if (text.length < LARGE_LENGTH) {
      json += JSON.stringify(text);
    } else {
      const packed = packedTexts.fetch(sha256(text), () => compress(JSON.stringify(text)));
      files.push(compress(json), packed);
      json = '';
    }
    const members = canonicalJson(rest).slice(1);
    json += members === '}' ? members : `,${members}`;
  }
  files.push(compress(`${json}]}`));
  return Buffer.concat(await Promise.all(files));
}

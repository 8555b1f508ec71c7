// Packs the document of a set's objects. Many clusters get the same large CRDs, so each large body is hashed and
// compressed once. A gzip file may be several files joined, and unpacks to their texts in a row.
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { canonicalJson, sha256 } from '../lib/json.js';

interface WithBody {
  body: string;
}

const LARGE_LENGTH = 32 * 1024;
const CACHE = { maxSize: 64 * 1024 * 1024, ttl: 60_000, ttlAutopurge: true };

const compress = promisify(gzip);

interface LargeBody {
  digest: string;
  packed?: Promise<Buffer>;
}

/** The key is the body itself, because a digest that a workload cluster has stored is not to be trusted. */
const largeBodies = new LRUCache<string, LargeBody>(CACHE);

/** A digest of the objects, which shows whether their document has been edited. */
export function contentsId(objects: readonly WithBody[]): string {
  const digests = objects.map((object) => {
    const { body } = object;
    return { ...object, body: body.length < LARGE_LENGTH ? sha256(body) : largeBody(body).digest };
  });
  return sha256(canonicalJson(digests)).slice(0, 16);
}

/** The gzipped JSON of `{format, objects}`. */
export async function packContents(format: number, objects: readonly WithBody[]): Promise<Buffer> {
  const files: Promise<Buffer>[] = [];
  let text = `{"format":${format},"objects":[`;
  for (const [index, { body, ...rest }] of objects.entries()) {
    text += `${index > 0 ? ',' : ''}${canonicalJson(rest).slice(0, -1)},"body":`;
    if (body.length < LARGE_LENGTH) {
      text += `${JSON.stringify(body)}}`;
      continue;
    }
    const large = largeBody(body);
    large.packed ??= compress(JSON.stringify(body));
    files.push(compress(text), large.packed);
    text = '}';
  }
  files.push(compress(`${text}]}`));
  return Buffer.concat(await Promise.all(files));
}

function largeBody(body: string): LargeBody {
  const known = largeBodies.get(body) ?? { digest: sha256(body) };
  largeBodies.set(body, known, { size: body.length });
  return known;
}

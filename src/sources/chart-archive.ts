import { constants } from 'node:buffer';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { create, Parser, type ReadEntry } from 'tar';
import { parseJson, sha256 } from '../api/json.js';
import { DEFAULT_LIMITS, overLimit, type Limits } from '../api/limits.js';
import { InputError } from '../render/errors.js';

/** A chart that is safe to hand to Helm. */
export interface Chart {
  downloaded: Buffer;
  /** The digest of `downloaded`. */
  digest: string;
  /** The checked files, packed again for Helm. */
  archive: Buffer;
  /** Every word of its templates and values that could be an API group. */
  words: ReadonlySet<string>;
  /** Whether it calls random or time functions, which can make two runs differ. */
  uses: { chance: boolean; clock: boolean };
}

type Files = Map<string, Buffer>;

const MAX_FILES = 20_000;
const MAX_NESTING = 10;
const SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/]+\.tgz$/;
const CHANCE = /\b(rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|htpasswd|bcrypt|encryptAES|shuffle)\b/;
const CLOCK = /\{\{[^}]{0,500}\b(now|ago)\b/;
/** The errors that a bad path in the archive can cause. Anything else, such as a full disk, is this machine's fault. */
const BAD_PATH = new Set<string | undefined>([
  'EEXIST',
  'EISDIR',
  'ENOTDIR',
  'ENAMETOOLONG',
  'EILSEQ',
  'ERR_INVALID_ARG_VALUE',
]);
const DIALECT = /^https?:\/\/json-schema\.org\/((draft-0[467]|draft\/20(19-09|20-12))\/)?schema#?$/;

/** Packs a downloaded chart anew from its plain files, so that Helm sees nothing that was not looked at here. */
export async function vetChart(downloaded: Buffer, folder: string, limits: Limits): Promise<Chart> {
  const files = await unpack(downloaded, limits, { bytes: limits.maxSourceBytes, files: MAX_FILES }, 0);
  if (!files.has('Chart.yaml')) throw new InputError('the archive has no Chart.yaml');
  for (const [path, content] of files) {
    if (path.endsWith('values.schema.json') && refersOutside(content)) continue;
    const file = join(folder, 'chart', path);
    await mkdir(dirname(file), { recursive: true })
      .then(() => writeFile(file, content))
      .catch((error: NodeJS.ErrnoException) => {
        throw BAD_PATH.has(error.code) ? new InputError(`the archive's ${path} cannot be unpacked`) : error;
      });
  }
  const texts = [...files]
    .filter(([path]) => !/(^|\/)crds\/|\.(md|json)$/.test(path))
    .map(([, content]) => content.toString());
  return {
    downloaded,
    digest: `sha256:${sha256(downloaded)}`,
    archive: await create({ cwd: folder, gzip: true, portable: true }, ['chart']).concat(),
    words: new Set(texts.flatMap(groupWords)),
    uses: { chance: texts.some((text) => CHANCE.test(text)), clock: texts.some((text) => CLOCK.test(text)) },
  };
}

/** The chart's files by relative path. No size limit applies, since `vetChart` has checked it. */
export function filesOfChart({ downloaded }: Chart): Promise<Files> {
  return unpack(downloaded, DEFAULT_LIMITS, { bytes: constants.MAX_LENGTH, files: MAX_FILES }, 0);
}

/** An API group is asked for as `group/version`, or is a whole quoted string or value. */
export function groupWords(text: string): string[] {
  return [...new Set(text.match(/[a-z][a-z0-9.-]{2,252}(?=[/"\n])/g))];
}

async function unpack(
  archive: Buffer,
  limits: Limits,
  left: { bytes: number; files: number },
  depth: number,
): Promise<Files> {
  if (depth > MAX_NESTING) throw new InputError(`its subcharts are nested more than ${MAX_NESTING} deep`);
  const tar = await promisify(gunzip)(archive, { maxOutputLength: Math.max(left.bytes, 1) }).catch(
    (error: NodeJS.ErrnoException) => {
      throw new InputError(
        error.code === 'ERR_BUFFER_TOO_LARGE' ? overLimit('maxSourceBytes', limits) : 'it is not a gzipped archive',
      );
    },
  );
  left.bytes -= tar.length;
  const files: Files = new Map();
  for (const [path, content] of await entriesOf(tar, left)) {
    if (!SUBCHART.test(path)) files.set(path, content);
    else
      for (const [inner, bytes] of await unpack(content, limits, left, depth + 1))
        files.set(`${path.slice(0, -'.tgz'.length)}/${inner}`, bytes);
  }
  return files;
}

/** The archive's files, by their path from the chart's folder. */
function entriesOf(tar: Buffer, left: { files: number }): Promise<Files> {
  return new Promise((resolve, reject) => {
    const files: Files = new Map();
    const refuse = (why: string): void => reject(new InputError(why));
    // The parser would unpack a second layer of compression, with no bound.
    if (tar.toString('latin1', 257, 262) !== 'ustar' || tar[0] === 0x1f) return refuse('it is not a tar archive');
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    parser.on('entry', (entry: ReadEntry) => {
      const steps = entry.path.split(/[/\\]/).filter((step) => step !== '.');
      const path = steps.slice(1).join('/');
      const chunks: Buffer[] = [];
      if (--left.files < 0) refuse(`the archive has more than ${MAX_FILES} files`);
      else if (steps[0] === '' || steps.includes('..')) refuse(`the archive's ${entry.path} lies outside the chart`);
      else if (entry.type === 'File') entry.on('end', () => files.set(path, Buffer.concat(chunks)));
      else if (entry.type !== 'Directory')
        refuse(`the archive's ${entry.path} is a link or a device, which a chart may not have`);
      entry.on('data', (chunk: Buffer) => chunks.push(chunk));
    });
    parser.on('error', () => refuse('the archive is damaged')).on('end', () => resolve(files));
    parser.end(tar);
  });
}

/** Helm would open the file or the URL that a schema refers to. Such a schema is left out, and the values go unchecked. */
function refersOutside(schema: Buffer): boolean {
  const pending = [parseJson(schema.toString())];
  if (pending[0] === undefined) return true;
  for (const value of pending) {
    for (const [key, item] of typeof value === 'object' && value !== null ? Object.entries(value) : []) {
      if (typeof item !== 'string') pending.push(item);
      else if (
        key === '$schema' ? !DIALECT.test(item) : /^\$(dynamicR|recursiveR|r)ef$/.test(key) && !item.startsWith('#')
      )
        return true;
    }
  }
  return false;
}

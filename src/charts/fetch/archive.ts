import { constants } from 'node:buffer';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { parseDocument } from 'yaml';
import { DEFAULT_LIMITS, type Limits } from '../../api/limits.js';
import { parseJson, sha256 } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { gunzipped, readTar } from '../../sources/remote/tar.js';
import { traitsOf, type ChartTraits } from '../helm/traits.js';

/** A chart as it was downloaded. */
export interface Archive {
  version: string;
  downloaded: Buffer;
  /** The digest of `downloaded`. */
  digest: string;
}

/** A chart that is safe to hand to Helm. */
export interface Chart extends Archive {
  name: string;
  /** The range of Kubernetes versions in its Chart.yaml, or empty. */
  kubeVersion: string;
  /** The checked files but for the templates, from `pack`. */
  base: Buffer;
  /** By path. A character stands for a byte, so that any encoding survives a rewrite. */
  templates: ReadonlyMap<string, string>;
  traits: ChartTraits;
}

export type ArchiveFiles = Map<string, Buffer>;

const MAX_FILES = 20_000;
const MAX_NESTING = 10;
const SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/]+\.tgz$/;
const TEMPLATE_PATH = /^(charts\/[^/]+\/)*templates\//;
const DIALECT = /^https?:\/\/json-schema\.org\/((draft-0[467]|draft\/20(19-09|20-12))\/)?schema#?$/;

/** Packs a downloaded chart anew from its plain files, so that Helm sees nothing that was not looked at here. */
export async function vetChart(downloaded: Buffer, limits: Limits): Promise<Chart> {
  const files = await unpack(downloaded, limits, { bytes: limits.maxSourceBytes, files: MAX_FILES }, 0);
  if (!files.has('Chart.yaml')) throw new InputError('the archive has no Chart.yaml');
  const fieldOf = (key: string): string => topLevelField(String(files.get('Chart.yaml')), key);
  // Helm prints CRDs in the order of the archive, and that order is part of a release's digest.
  const sorted = [...files].sort(([a], [b]) => a.split('/').length - b.split('/').length || (a < b ? -1 : 1));
  const kept = sorted.filter(([path, content]) => !(path.endsWith('values.schema.json') && refersOutside(content)));
  const templates = kept.filter(([path]) => TEMPLATE_PATH.test(path));
  return {
    ...archiveOf(downloaded, fieldOf('version')),
    name: fieldOf('name'),
    kubeVersion: fieldOf('kubeVersion'),
    base: await pack(kept.filter(([path]) => !TEMPLATE_PATH.test(path))),
    templates: new Map(templates.map(([path, content]) => [path, content.toString('latin1')])),
    traits: traitsOf(files),
  };
}

export function archiveOf(downloaded: Buffer, version: string): Archive {
  return { version, downloaded, digest: `sha256:${sha256(downloaded)}` };
}

/** The chart's files by relative path. No size limit applies, since `vetChart` has checked it. */
export function filesOfChart({ downloaded }: Chart): Promise<ArchiveFiles> {
  return unpack(downloaded, DEFAULT_LIMITS, { bytes: constants.MAX_LENGTH, files: MAX_FILES }, 0);
}

/** A part of a chart's archive. Parts can be concatenated, since gzip allows that and none has tar's end marker. */
export function pack(files: Iterable<readonly [string, Buffer]>): Promise<Buffer> {
  const blocks = [...files].flatMap(([name, content]) => {
    const path = `chart/${name}`;
    const header = new Header({ path, type: 'File', mode: 0o644, size: content.length, mtime: new Date(0) });
    const longName = header.encode() ? [new Pax({ path }).encode()] : [];
    return [...longName, header.block as Buffer, content, Buffer.alloc(-content.length & 511)];
  });
  return promisify(gzip)(Buffer.concat(blocks), { level: 1 });
}

/** A Chart.yaml is read on the main thread, so only if it is of a usual size. */
function topLevelField(text: string, key: string): string {
  const value = parseDocument(text.slice(0, 256 * 1024), { schema: 'failsafe', uniqueKeys: false }).get(key);
  return typeof value === 'string' ? value : '';
}

async function unpack(
  archive: Buffer,
  limits: Limits,
  left: { bytes: number; files: number },
  depth: number,
): Promise<ArchiveFiles> {
  if (depth > MAX_NESTING) throw new InputError(`its subcharts are nested more than ${MAX_NESTING} deep`);
  const tar = await gunzipped(archive, left.bytes, limits);
  left.bytes -= tar.length;
  const files: ArchiveFiles = new Map();
  for (const [path, content] of await entriesOf(tar, left)) {
    if (!SUBCHART.test(path)) files.set(path, content);
    else
      for (const [inner, bytes] of await unpack(content, limits, left, depth + 1))
        files.set(`${path.slice(0, -'.tgz'.length)}/${inner}`, bytes);
  }
  return files;
}

/** The archive's files, by their path from the chart's folder. */
async function entriesOf(tar: Buffer, left: { files: number }): Promise<ArchiveFiles> {
  const files = (await readTar(tar, left, MAX_FILES)).map(({ path, steps, content }): [string, Buffer] => {
    if (steps[0] === '' || steps.includes('..')) throw new InputError(`the archive's ${path} lies outside the chart`);
    if (!content) throw new InputError(`the archive's ${path} is a link or a device, which a chart may not have`);
    return [steps.slice(1).join('/'), content];
  });
  return new Map(files);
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

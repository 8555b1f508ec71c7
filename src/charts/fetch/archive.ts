// Unpacks and checks a downloaded chart, and packs its files again for Helm.
import { constants } from 'node:buffer';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { parseDocument } from 'yaml';
import { DEFAULT_LIMITS, type Limits } from '../../api/limits.js';
import { parseJson, sha256 } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { gunzipWithin, readTar } from '../../sources/remote/tar.js';
import { findChartTraits, type ChartTraits } from '../helm/traits.js';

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
  const safe = sorted.filter(([path, content]) => !(path.endsWith('values.schema.json') && refersOutside(content)));
  const templates = safe.filter(([path]) => TEMPLATE_PATH.test(path));
  return {
    ...newArchive(downloaded, fieldOf('version')),
    name: fieldOf('name'),
    kubeVersion: fieldOf('kubeVersion'),
    base: await pack(safe.filter(([path]) => !TEMPLATE_PATH.test(path))),
    templates: new Map(templates.map(([path, content]) => [path, content.toString('latin1')])),
    // A copy, since each word would keep in memory the whole file that it was cut from.
    traits: structuredClone(findChartTraits(files)),
  };
}

export function newArchive(downloaded: Buffer, version: string): Archive {
  return { version, downloaded, digest: `sha256:${sha256(downloaded)}` };
}

/** The chart's files by relative path. No size limit applies, since `vetChart` has checked it. */
export function unpackChart({ downloaded }: Chart): Promise<ArchiveFiles> {
  return unpack(downloaded, DEFAULT_LIMITS, { bytes: constants.MAX_LENGTH, files: MAX_FILES }, 0);
}

/** A part of a chart's archive. Parts can be concatenated, since gzip allows that and none has tar's end marker. */
export function pack(files: Iterable<readonly [string, Buffer]>): Promise<Buffer> {
  return promisify(gzip)(tarFiles(files), { level: 1 });
}

export function tarFiles(files: Iterable<readonly [string, Buffer]>): Buffer {
  const blocks = [...files].flatMap(([name, content]) => {
    const path = `chart/${name}`;
    const header = new Header({ path, type: 'File', mode: 0o644, size: content.length, mtime: new Date(0) });
    const longName = header.encode() ? [new Pax({ path }).encode()] : [];
    return [...longName, header.block as Buffer, content, Buffer.alloc(-content.length & 511)];
  });
  return Buffer.concat(blocks);
}

/** A Chart.yaml is parsed on the main thread, so only as much of it as a usual one has. */
function topLevelField(text: string, key: string): string {
  const value = parseDocument(text.slice(0, 256 * 1024), { schema: 'failsafe', uniqueKeys: false }).get(key);
  return typeof value === 'string' ? value : '';
}

/** The archive's files, with each subchart's archive unpacked in its place. All of them draw on the budget in `left`. */
async function unpack(
  archive: Buffer,
  limits: Limits,
  left: { bytes: number; files: number },
  depth: number,
): Promise<ArchiveFiles> {
  if (depth > MAX_NESTING) throw new InputError(`its subcharts are nested more than ${MAX_NESTING} deep`);
  const tar = await gunzipWithin(archive, left.bytes, limits);
  left.bytes -= tar.length;
  const files: ArchiveFiles = new Map();
  for (const [path, content] of await readChartFolder(tar, left)) {
    if (!SUBCHART.test(path)) {
      files.set(path, content);
      continue;
    }
    const folder = path.slice(0, -'.tgz'.length);
    const subchart = await unpack(content, limits, left, depth + 1);
    for (const [inner, bytes] of subchart) files.set(`${folder}/${inner}`, bytes);
  }
  return files;
}

/** The archive's files, by their path from the chart's folder. */
async function readChartFolder(tar: Buffer, left: { files: number }): Promise<ArchiveFiles> {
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
    if (typeof value !== 'object' || value === null) continue;
    for (const [key, item] of Object.entries(value)) {
      if (typeof item !== 'string') pending.push(item);
      else if (isOutsideReference(key, item)) return true;
    }
  }
  return false;
}

function isOutsideReference(keyword: string, target: string): boolean {
  if (keyword === '$schema') return !DIALECT.test(target);
  return ['$ref', '$dynamicRef', '$recursiveRef'].includes(keyword) && !target.startsWith('#');
}

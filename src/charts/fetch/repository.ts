// Reads a classic chart repository. Helm parses a whole index to find one chart, which takes it 25 times the index's size.
import { isScalar, isSeq, parseDocument } from 'yaml';
import type { ChartRef } from '../../api/chart.js';
import { isJsonObject, parseJson, stringAt, valueAt } from '../../lib/json.js';
import { listNames } from '../../lib/text.js';
import { InputError } from '../../manifests/errors.js';
import { normalizeText } from '../../manifests/text.js';
import { authorizationHeader, type FetchOptions, type RemoteAccess } from '../../sources/remote/access.js';
import { download } from '../../sources/remote/http.js';
import { chooseVersion, sortVersions } from '../../sources/remote/ranges.js';

export interface IndexEntry {
  version: string;
  /** The archive's address, which may be relative to the repository. */
  url: string;
  /** The archive's SHA-256, if the index gives one. */
  digest?: string;
}

/** One version in an index. The rest of its item is parsed only by `read`. */
interface ListedVersion {
  version: string;
  read(): { urls: unknown; digest: unknown };
}

/** The entry of the highest version that is wanted. Throws an InputError if there is none. */
export function findInIndex(index: string, { name, version: wanted }: Pick<ChartRef, 'name' | 'version'>): IndexEntry {
  const listed = listedIn(index, name);
  const versions = listed.map(({ version }) => version);
  const best = chooseVersion(versions, wanted);
  const chosen = listed.find(({ version }) => version === best);
  if (!chosen) throw new InputError(`that version is not found. Its index has ${listNames(sortVersions(versions))}`);
  const { urls, digest } = chosen.read();
  const url: unknown = Array.isArray(urls) ? urls[0] : undefined;
  if (typeof url !== 'string') throw new InputError(`its index has no URL for version ${chosen.version}`);
  const sha256 = typeof digest === 'string' ? /^(?:sha256:)?([0-9a-f]{64})$/.exec(digest)?.[1] : undefined;
  return { version: chosen.version, url, digest: sha256 };
}

/** Every version of the chart. Throws an InputError if there is none. */
export function versionsInIndex(index: string, name: string): string[] {
  return listedIn(index, name).map(({ version }) => version);
}

function listedIn(index: string, name: string): ListedVersion[] {
  const listed = /^\s*\{/.test(index) ? listedInJson(index, name) : listedInYaml(index, name);
  if (listed.length === 0) throw new InputError(`its index has no chart named ${name}`);
  return listed;
}

function listedInJson(index: string, name: string): ListedVersion[] {
  const entries = valueAt(parseJson(index), 'entries');
  if (!isJsonObject(entries)) throw notAnIndex();
  const items = valueAt(entries, name);
  return (Array.isArray(items) ? items : []).map((item) => ({
    version: stringAt(item, 'version') ?? '',
    read: () => ({ urls: valueAt(item, 'urls'), digest: valueAt(item, 'digest') }),
  }));
}

/** The chart's block is cut out by its indentation, and only the chosen item is parsed. */
function listedInYaml(source: string, name: string): ListedVersion[] {
  const block = cutOutChart(normalizeText(source), name);
  if (block === undefined) return [];
  const [, dash = '', gap = ''] = /^( *-)( +)/m.exec(block) ?? [];
  const version = new RegExp(`^(?:${dash}${gap}| {${dash.length + gap.length}})version: *["']?([^\\s"']+)`, 'm');
  return block.split(new RegExp(`^(?=${dash} )`, 'm')).map((item) => ({
    version: version.exec(item)?.[1] ?? '',
    read() {
      const document = parseDocument(item, { schema: 'failsafe', uniqueKeys: false });
      const urls = document.getIn([0, 'urls']);
      const items = isSeq(urls) ? urls.items.map((url) => isScalar(url) && url.value) : [];
      return { urls: items, digest: document.getIn([0, 'digest']) };
    },
  }));
}

/** The lines under the chart's name in `entries`. Undefined if the index has no such chart. */
function cutOutChart(index: string, name: string): string | undefined {
  const start = /^entries:(?: *\{\}| *\n(?:[ \t]*(?:#.*)?\n)*( +))/m.exec(index);
  if (!start) throw notAnIndex();
  const [, indent] = start;
  const heading = new RegExp(`^${indent}(["']?)${name.replaceAll('.', '\\.')}\\1: *\\n`, 'gm');
  heading.lastIndex = start.index;
  if (!indent || !heading.exec(index)) return undefined;
  const rest = index.slice(heading.lastIndex);
  const nextKey = new RegExp(`^ {0,${indent.length}}(?!- |-$)[^\\s#]`, 'm').exec(rest);
  return rest.slice(0, nextKey?.index);
}

function notAnIndex(): InputError {
  return new InputError('its index.yaml is not the index of a chart repository');
}

/** Downloads a file that a repository has or links to. As with Helm, the login goes to that scheme and host alone. */
export async function repositoryFile(
  repository: string,
  path: string,
  access: RemoteAccess,
  options: FetchOptions,
): Promise<Buffer> {
  const base = URL.parse(`${repository}/`);
  if (!base) throw new InputError('that is not a valid address');
  const url = URL.parse(path, base.href);
  if (!url) throw new InputError('its index gives the chart an invalid URL');
  const authorization = url.origin === base.origin ? authorizationHeader(access) : undefined;
  return (await download({ url, server: 'repository', tls: access, authorization }, options)).body;
}

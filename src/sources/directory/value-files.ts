// Reads an item of `valueFiles` from a repository. Its path may be a template, so every file that the path can stand for is
// read. A revision then serves any cluster, whatever labels that gets later.
import { posix } from 'node:path';
import type { ValueFile } from '../../api/layers.js';
import type { Limits } from '../../api/limits.js';
import { canonicalJson, digestOf, isJsonObject, parseExactJson, type Json, type JsonObject } from '../../lib/json.js';
import { InputError, malformedInput, within } from '../../manifests/errors.js';
import { checkPathTemplate, splitAtExpressions } from '../../manifests/template/name-template.js';
import { mergeChartValues } from '../../manifests/template/context.js';
import { decodeText } from '../../manifests/text.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import { locateIn, readUsed, type Tree } from '../remote/tree.js';
import { readEncryptedYaml } from '../sops/encrypted-file.js';
import { openEncrypted, type BuiltFile, type DirectoryBuilder } from './builder.js';
import { labelOf, MAX_PARSED_BYTES } from './staging.js';

/** The files that one item of `valueFiles` can stand for. */
export interface FoundValueFiles {
  byPath: ReadonlyMap<string, JsonObject>;
  /** The decrypted values of each encrypted file. */
  secrets: ReadonlyMap<string, string[]>;
  digest: string;
}

/** The files are parsed on the main thread, so together they are bounded too. */
const MAX_TOTAL_BYTES = 4 * MAX_PARSED_BYTES;

const parsedBuilds = new WeakMap<readonly BuiltFile[], FoundValueFiles>();

/** Each file's values as JSON. So an edit of comments, indentation or line ends makes no new revision. */
export async function buildValueFiles(
  builder: DirectoryBuilder,
  tree: Tree,
  { path, optional }: ValueFile,
): Promise<BuiltFile[]> {
  checkPathTemplate(path);
  const paths = findMatches(tree, toPatterns(path), builder.limits);
  if (paths.length === 0 && !optional)
    throw new InputError('no file in the repository matches. If that may be so, add optional: true', undefined, {
      reason: 'SourceNotFound',
    });
  let bytes = 0;
  const files: BuiltFile[] = [];
  for (const found of paths) {
    const text = within(labelOf(found), () => {
      const content = readUsed(tree, found);
      bytes += content.length;
      if (content.length > MAX_PARSED_BYTES || bytes > MAX_TOTAL_BYTES)
        throw new InputError('a value file may have 2 MiB, and the files of one path 8 MiB together');
      return decodeText(content);
    });
    files.push(await buildValueFile(builder, found, text));
  }
  return files;
}

async function buildValueFile(builder: DirectoryBuilder, path: string, written: string): Promise<BuiltFile> {
  const { limits } = builder;
  const parse = (text: string): JsonObject => within(labelOf(path), () => parseValues(text, limits));
  const encrypted = within(labelOf(path), () => readEncryptedYaml(written, limits));
  if (!encrypted) return { path, text: canonicalJson(parse(written)) };
  const values = parse(String(await openEncrypted(builder, path, encrypted)));
  const secrets = listEncryptedValues(parse(written), values);
  return { path, text: canonicalJson(values), secrets: [...new Set(secrets)].sort() };
}

/** The scalars of `opened` that `written` does not have in the same place, as text. */
function listEncryptedValues(written: Json | undefined, opened: Json): string[] {
  if (opened === null || opened === written) return [];
  if (typeof opened !== 'object') return [String(opened)];
  const children = new Map<string, Json>(Object.entries(written ?? {}));
  return Object.entries(opened).flatMap(([key, item]) => listEncryptedValues(children.get(key), item));
}

export function parseBuiltValueFiles(files: readonly BuiltFile[]): FoundValueFiles {
  const found =
    parsedBuilds.get(files) ??
    toFoundValueFiles(
      files.map(({ path, text }) => [path, parseExactJson(text) as JsonObject]),
      files.flatMap(({ path, secrets }) => (secrets ? [[path, secrets]] : [])),
    );
  parsedBuilds.set(files, found);
  return found;
}

export function toFoundValueFiles(
  files: [path: string, values: JsonObject][],
  secrets: [path: string, values: string[]][] = [],
): FoundValueFiles {
  // A file that comes to be encrypted is a new revision, since the stored one would go on showing its values.
  return { byPath: new Map(files), secrets: new Map(secrets), digest: digestOf([...files, ...secrets]) };
}

/** As in Flux, a leading slash means the root. */
export function normalizePath(path: string): string {
  return posix.normalize(path).replace(/^\/+/, '');
}

/** As in Helm, the documents of one file are merged, and a file with no document has no values. */
export function parseValues(text: string, limits: Limits): JsonObject {
  const documents = readYaml(text, limits).map(({ value, line }) => {
    if (!isJsonObject(value)) throw malformedInput('a value file must be a map of keys to values', line);
    return value;
  });
  return mergeChartValues(documents);
}

/** For each step of the path, the texts between its expressions. */
function toPatterns(path: string): string[][] {
  const hole = '\0';
  const normalized = normalizePath(splitAtExpressions(path).join(hole));
  if (normalized.startsWith('../')) throw new InputError('it lies outside the repository');
  return normalized.split('/').map((step) => step.split(hole));
}

function findMatches(tree: Tree, patterns: string[][], limits: Limits): string[] {
  let paths = [''];
  for (const texts of patterns) {
    const folders = paths.filter((path) => locateIn(tree, '', `./${path}`, limits, path).kind === 'folder');
    paths = folders.flatMap((folder) =>
      tree
        .list(folder)
        .filter((name) => fitsPattern(name, texts))
        .map((name) => posix.join(folder, name)),
    );
  }
  // This throws for a link, a submodule or a file that was too large to read, none of which may pass for missing.
  return paths.filter((path) => locateIn(tree, '', `./${path}`, limits, path).kind === 'file');
}

/** Whether the name has the texts in order, with anything between them. A hidden name is never an expression's value. */
function fitsPattern(name: string, [first = '', ...rest]: string[]): boolean {
  const last = rest.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first) || (first === '' && name.startsWith('.'))) return false;
  let position = first.length;
  for (const text of rest) {
    const found = name.indexOf(text, position);
    if (found === -1) return false;
    position = found + text.length;
  }
  return name.slice(position).endsWith(last);
}

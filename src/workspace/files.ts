// Reads the manifests and the add-on folders that a user gives to a command.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Limits } from '../api/limits.js';
import { canonicalJson, isJsonObject, stringAt, type Json, type JsonObject } from '../lib/json.js';
import { InputError } from '../manifests/errors.js';
import { extractManifests } from '../manifests/manifests.js';
import { decodeText } from '../manifests/text.js';
import { lineOfPath, readYaml } from '../manifests/yaml/reader.js';
import type { DirectoryBuilder } from '../sources/directory/builder.js';
import { findCheckoutRoot, localBuilder } from './checkouts.js';
import type { FileObject, Finding, LocatedMessage, UserFiles } from './findings.js';
import { withKustomizations } from './kustomized-files.js';
import { atItsSource, buildKustomization, isKustomization, isSameObject } from './named-kustomizations.js';

const MANIFEST = /\.(ya?ml|json)$/i;
const MISNAMED_ADDON = /^addon\.(yaml|yml|json)$/i;

/** Reads files, folders recursively, and `-` for standard input. A folder of add-ons is a catalog, and a kustomization that is named is built. */
export async function readFiles(
  paths: readonly string[],
  limits: Limits,
  rootOf = findCheckoutRoot,
  showSecrets = false,
): Promise<UserFiles> {
  const collector = new FileCollector(limits);
  for (const path of new Set(paths)) {
    if (path === '-') collector.readManifests('stdin', await buffer(process.stdin), true);
    else collector.visit(path, true);
  }
  const builder = { ...localBuilder(limits), showSecrets };
  const builds = await Promise.all(
    [...new Set(paths)].filter(isKustomization).map((file) => readBuild(file, rootOf(file), builder)),
  );
  const built = builds.flatMap((build) => build.written);
  const unbuilt = collector.written.filter((raw) => !built.some((object) => isSameObject(raw, object)));
  const written = [...unbuilt, ...built];
  const { findings } = collector;
  const catalogs = [...collector.catalogs].map(([folder, files]) => ({ folder, files }));
  const roots = [...new Set(paths.filter((path) => path !== '-').map(rootOf))];
  const files = await withKustomizations({ written, catalogs, findings, roots }, builder, rootOf);
  return { ...files, findings: [...files.findings, ...builds.flatMap((build) => build.findings)] };
}

async function readBuild(
  file: string,
  root: string,
  builder: DirectoryBuilder,
): Promise<Pick<UserFiles, 'written' | 'findings'>> {
  const output = await buildKustomization(file, root, builder);
  if (typeof output !== 'string') return { written: [], findings: [output] };
  const sources = new FileCollector(builder.limits);
  sources.visit(dirname(file), true);
  const built = new FileCollector(builder.limits);
  built.readManifests(file, Buffer.from(output), true);
  return { written: built.written.map((object) => atItsSource(object, sources.written)), findings: built.findings };
}

export function describeFinding({ file, line, message }: LocatedMessage): string {
  return `${file}:${line}: ${message}`;
}

/**
 * Walks files and folders, and collects what they contain. `isNamed` says that the user gave the path itself, rather
 * than a folder above it. A named file must exist, and is read as manifests whatever it looks like.
 */
class FileCollector {
  readonly written: FileObject[] = [];
  readonly findings: Finding[] = [];
  /** The add-ons' files, by the folder that contains the add-ons. */
  readonly catalogs = new Map<string, Map<string, Uint8Array>>();
  private readonly visited = new Set<string>();

  constructor(private readonly limits: Limits) {}

  visit(path: string, isNamed: boolean): void {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats && isNamed) throw new Error(`${path} does not exist`);
    if (!stats) return;
    const realPath = realpathSync(path);
    if (this.visited.has(realPath)) return;
    this.visited.add(realPath);
    if (stats.isDirectory()) this.visitFolder(path);
    else this.visitFile(path, isNamed);
  }

  readManifests(file: string, bytes: Uint8Array, isNamed: boolean): void {
    this.collectingErrors(file, () => {
      const text = decodeText(bytes);
      const documents = readYaml(text, this.limits).filter(({ value }) => isManifest(value, isNamed));
      for (const document of documents) {
        this.collectingErrors(file, () => {
          for (const { object, line } of extractManifests(document)) {
            const sorted = JSON.parse(canonicalJson(object)) as JsonObject;
            this.written.push({ object: sorted, file, lineOf: (...path) => lineOfPath(text, line, path) });
          }
        });
      }
    });
  }

  private visitFile(file: string, isNamed: boolean): void {
    const name = basename(file);
    const folder = dirname(file);
    if (isNamed && name === 'addon.yaml') {
      this.visit(folder, true);
    } else if (MISNAMED_ADDON.test(name) && existsSync(join(folder, 'templates'))) {
      this.findings.push({ file, line: 1, severity: 'error', message: 'it must be named addon.yaml' });
    } else if (isNamed || MANIFEST.test(file)) {
      this.readManifests(file, readFileSync(file), isNamed);
    }
  }

  private visitFolder(folder: string): void {
    const names = readdirSync(folder);
    if (names.includes('addon.yaml') && isAddon(folder)) {
      const catalog = join(folder, '..');
      this.catalogs.set(catalog, new Map([...(this.catalogs.get(catalog) ?? []), ...readAddonFiles(folder)]));
      return;
    }
    const isChart = existsSync(join(folder, 'Chart.yaml'));
    if (isChart) return;
    const visible = names.filter((name) => !name.startsWith('.') && name !== 'node_modules');
    for (const name of visible.sort()) this.visit(join(folder, name), false);
  }

  /** Turns a mistake in the file into a finding, so that the rest is still read. */
  private collectingErrors(file: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.findings.push({ file, line: error.line ?? 1, severity: 'error', message: error.message });
    }
  }
}

/**
 * Whether the folder's addon.yaml defines an add-on. An ordinary manifest may have that name too, and has an
 * `apiVersion`.
 */
function isAddon(folder: string): boolean {
  return !/^apiVersion:/m.test(readFileSync(join(folder, 'addon.yaml'), 'latin1').replaceAll('\0', ''));
}

/** Each file of an add-on, by its path within the catalog. */
function readAddonFiles(folder: string): [string, Uint8Array][] {
  const entries = readdirSync(folder, { withFileTypes: true, recursive: true }).filter((entry) => !entry.isDirectory());
  return entries.map(({ parentPath, name }) => {
    const file = join(parentPath, name);
    return [relative(resolve(folder, '..'), file).replaceAll('\\', '/'), readFileSync(file)];
  });
}

/** Whether to read a document as a manifest. A repository also has values files, workflows and kustomizations. */
function isManifest(value: Json, isNamed: boolean): boolean {
  if (stringAt(value, 'apiVersion')?.startsWith('kustomize.config.k8s.io/')) return false;
  if (isNamed) return true;
  if (Array.isArray(value)) return value.some((item) => isManifest(item, false));
  if (!isJsonObject(value)) return false;
  const countPresent = (...keys: string[]): number => keys.filter((key) => key in value).length;
  return countPresent('apiVersion', 'kind', 'metadata') > 1 && countPresent('metadata', 'items', 'spec') > 0;
}

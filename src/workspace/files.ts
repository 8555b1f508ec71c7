import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Limits } from '../api/limits.js';
import { canonicalJson, isJsonObject, stringAt, type Json, type JsonObject } from '../lib/json.js';
import { InputError } from '../manifests/errors.js';
import { manifestsOf } from '../manifests/manifests.js';
import { decodeText } from '../manifests/text.js';
import { lineOfPath, readYaml } from '../manifests/yaml/reader.js';
import { checkoutRootOf, localBuilder } from './checkouts.js';
import type { Located, UserFiles } from './findings.js';
import { withKustomizations } from './kustomized-files.js';

const MANIFEST = /\.(ya?ml|json)$/i;
const MISNAMED_ADDON = /^addon\.(yaml|yml|json)$/i;

/** Reads files, folders recursively, and `-` for standard input. A folder of add-ons is a catalog. */
export async function readFiles(
  paths: readonly string[],
  limits: Limits,
  rootOf = checkoutRootOf,
  showSecrets = false,
): Promise<UserFiles> {
  const found: UserFiles = { written: [], catalogs: [], findings: [] };
  const catalogs = new Map<string, Map<string, Uint8Array>>();
  const seen = new Set<string>();
  const visit = (path: string, named: boolean): void => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats && named) throw new Error(`${path} does not exist`);
    if (!stats || seen.has(realpathSync(path))) return;
    seen.add(realpathSync(path));
    if (!stats.isDirectory()) {
      if (named && basename(path) === 'addon.yaml') visit(dirname(path), true);
      else if (MISNAMED_ADDON.test(basename(path)) && existsSync(join(dirname(path), 'templates'))) {
        found.findings.push({ file: path, line: 1, severity: 'error', message: 'it must be named addon.yaml' });
      } else if (named || MANIFEST.test(path)) readInto(found, path, readFileSync(path), named, limits);
    } else if (readdirSync(path).includes('addon.yaml') && isAddon(path)) {
      const folder = join(path, '..');
      catalogs.set(folder, new Map([...(catalogs.get(folder) ?? []), ...addonFiles(path)]));
    } else if (!existsSync(join(path, 'Chart.yaml'))) {
      const names = readdirSync(path).filter((name) => !name.startsWith('.') && name !== 'node_modules');
      for (const name of names.sort()) visit(join(path, name), false);
    }
  };
  for (const path of new Set(paths)) {
    if (path === '-') readInto(found, 'stdin', await buffer(process.stdin), true, limits);
    else visit(path, true);
  }
  const roots = [...new Set(paths.filter((path) => path !== '-').map(rootOf))];
  return withKustomizations(
    { ...found, roots, catalogs: [...catalogs].map(([folder, files]) => ({ folder, files })) },
    { ...localBuilder(limits), showSecrets },
    rootOf,
  );
}

export function describeFinding({ file, line, message }: Located): string {
  return `${file}:${line}: ${message}`;
}

/** A folder of manifests may well have one that is named addon.yaml. */
function isAddon(folder: string): boolean {
  return !/^apiVersion:/m.test(readFileSync(join(folder, 'addon.yaml'), 'latin1').replaceAll('\0', ''));
}

function addonFiles(folder: string): [string, Uint8Array][] {
  const entries = readdirSync(folder, { withFileTypes: true, recursive: true }).filter((entry) => !entry.isDirectory());
  return entries.map(({ parentPath, name }) => {
    const file = join(parentPath, name);
    return [relative(resolve(folder, '..'), file).replaceAll('\\', '/'), readFileSync(file)];
  });
}

function readInto(
  { written, findings }: UserFiles,
  file: string,
  bytes: Uint8Array,
  named: boolean,
  limits: Limits,
): void {
  const collectingErrors = (work: () => void): void => {
    try {
      work();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      findings.push({ file, line: error.line ?? 1, severity: 'error', message: error.message });
    }
  };
  collectingErrors(() => {
    const text = decodeText(bytes);
    for (const document of readYaml(text, limits).filter(({ value }) => isManifest(value, named))) {
      collectingErrors(() => {
        for (const { object, line } of manifestsOf(document)) {
          const sorted = JSON.parse(canonicalJson(object)) as JsonObject;
          written.push({ object: sorted, file, lineOf: (...path) => lineOfPath(text, line, path) });
        }
      });
    }
  });
}

/** Whether to read a document as a manifest. A repository also has values files, workflows and kustomizations. */
function isManifest(value: Json, named: boolean): boolean {
  if (stringAt(value, 'apiVersion')?.startsWith('kustomize.config.k8s.io/')) return false;
  if (Array.isArray(value)) return named || value.some((item) => isManifest(item, false));
  if (named || !isJsonObject(value)) return named;
  const present = (...keys: string[]): number => keys.filter((key) => key in value).length;
  return present('apiVersion', 'kind', 'metadata') > 1 && present('metadata', 'items', 'spec') > 0;
}

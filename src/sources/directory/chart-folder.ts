// Collects a chart's files from a folder of a repository, with its dependencies, as `helm package` would after
// `helm dependency build`.
import { posix } from 'node:path';
import { parseDocument } from 'yaml';
import { chartRef, isExactVersion, type ChartRef, type FolderChart } from '../../api/chart.js';
import { overLimit } from '../../api/limits.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { exactJson, stringAt, valueAt } from '../../lib/json.js';
import { withoutFinalSlashes } from '../../lib/urls.js';
import { InputError, within } from '../../manifests/errors.js';
import { mergeChartValues } from '../../manifests/template/context.js';
import { decodeText, normalizeText } from '../../manifests/text.js';
import { isVersionFor } from '../remote/ranges.js';
import { parseIgnoreRules, readIgnoreFile, withoutIgnored } from '../remote/ignore-rules.js';
import { locateIn, pathsUnder, readUsed, withoutLogin, type Tree } from '../remote/tree.js';
import { readEncryptedYaml } from '../sops/encrypted-file.js';
import { locateFolder } from './build.js';
import { failAt, type BuiltFile, type DirectoryBuilder } from './builder.js';
import { labelOf, MAX_PARSED_BYTES } from './staging.js';
import { parseValues } from './value-files.js';

export interface ChartBuilder extends DirectoryBuilder {
  fetchChart(ref: ChartRef): Promise<{ downloaded: Buffer } | Problem>;
}

interface Dependency {
  name: string;
  version: string;
  repository: string;
}

/** By path within the chart. */
type ChartFiles = Map<string, Uint8Array>;

const MAX_NESTING = 10;

/** In each file's `text`, a character stands for a byte. */
export async function buildChartFolder(builder: ChartBuilder, tree: Tree, chart: FolderChart): Promise<BuiltFile[]> {
  const files = await collectChart(builder, tree, locateFolder(builder, tree, chart.path), chart, []);
  if (chart.valuesFiles?.length) {
    const values = chart.valuesFiles.map((path) => readValuesFile(builder, tree, path));
    files.set('values.yaml', Buffer.from(exactJson(mergeChartValues(values))));
  }
  const sorted = [...files].sort(([a], [b]) => (a < b ? -1 : 1));
  return sorted.map(([path, content]) => ({ path, text: Buffer.from(content).toString('latin1') }));
}

/** `parents` are the folders of the charts that depend on this one. */
async function collectChart(
  builder: ChartBuilder,
  tree: Tree,
  folder: string,
  chart: FolderChart,
  parents: string[],
): Promise<ChartFiles> {
  const { limits } = builder;
  if (parents.includes(folder) || parents.length > MAX_NESTING)
    throw new InputError(
      `${folder || '.'}: its dependencies form a cycle, or are nested more than ${MAX_NESTING} deep`,
    );
  const files = readChartFiles(builder, tree, folder);
  const manifest = posix.join(folder, 'Chart.yaml');
  for (const dependency of within(labelOf(manifest), () => listMissingDependencies(files))) {
    const { name, repository } = dependency;
    if (repository.startsWith('file://')) {
      const { path } = within(labelOf(manifest), () =>
        locateIn(tree, folder, repository.slice('file://'.length), limits),
      );
      const inner = await collectChart(builder, tree, path, chart, [...parents, folder]);
      for (const [file, content] of inner) files.set(`charts/${name}/${file}`, content);
    } else {
      const archive = await download(builder, dependency, chart).catch((error: unknown) => failAt(manifest, error));
      files.set(`charts/${name}-${dependency.version.replace(/[^\w.-]/g, '_')}.tgz`, archive);
    }
    const bytes = [...files.values()].reduce((sum, content) => sum + content.length, 0);
    if (bytes > limits.maxSourceBytes) throw new InputError(overLimit('maxSourceBytes', limits));
  }
  return files;
}

function readChartFiles({ limits }: ChartBuilder, tree: Tree, folder: string): ChartFiles {
  if (tree.kindOf(posix.join(folder, 'Chart.yaml')) !== 'file')
    throw new InputError(`${folder || '.'} has no Chart.yaml`);
  const rules = [...parseIgnoreRules('/templates/.*\n/.git', folder), ...readIgnoreFile(tree, folder, '.helmignore')];
  const files: ChartFiles = new Map();
  for (const path of pathsUnder(withoutIgnored(tree, rules), folder)) {
    // This throws for a link, a submodule or a file that was too large to read.
    locateIn(tree, '', `./${path}`, limits);
    files.set(
      posix.relative(`/${folder}`, `/${path}`),
      within(labelOf(path), () => readUsed(tree, path)),
    );
  }
  return files;
}

/** Those that `charts/` lacks, at the versions of the lock file if that has them. */
function listMissingDependencies(files: ChartFiles): Dependency[] {
  const wanted = [...readDependencies(files, 'Chart.yaml'), ...readDependencies(files, 'requirements.yaml')];
  const locked = [...readDependencies(files, 'Chart.lock'), ...readDependencies(files, 'requirements.lock')];
  const paths = [...files.keys()];
  const missing = new Map<string, Dependency>();
  for (const [index, dependency] of wanted.entries()) {
    const { name, repository } = dependency;
    if (!chartRef.shape.name.safeParse(name).success) throw new InputError('a dependency has no valid name');
    const isArchive = (path: string): boolean =>
      path.startsWith(`charts/${name}-`) && /^v?\d[^/]*\.tgz$/.test(path.slice(`charts/${name}-`.length));
    if (files.has(`charts/${name}/Chart.yaml`) || paths.some(isArchive)) continue;
    // The lock lists the dependencies in their order. One chart may stand there several times, under aliases.
    const lock = locked[index];
    const isLocked =
      lock?.name === name && lock.repository === repository && isVersionFor(lock.version, dependency.version);
    const version = isLocked ? lock.version : dependency.version;
    missing.set(`${name} ${version}`, { name, repository, version });
  }
  return [...missing.values()];
}

function readDependencies(files: ChartFiles, name: string): Dependency[] {
  const text = normalizeText(decodeText(files.get(name) ?? new Uint8Array())).slice(0, MAX_PARSED_BYTES);
  // Every scalar is text, so a version such as 1.10 keeps its digits.
  const document = parseDocument(text, { schema: 'failsafe', uniqueKeys: false });
  const [error] = document.errors;
  if (error) throw new InputError(`${name} is not valid YAML`, error.linePos?.[0].line);
  const listed = valueAt(document.toJS(), 'dependencies');
  return (Array.isArray(listed) ? listed : []).map((item) => ({
    name: stringAt(item, 'name') ?? '',
    version: stringAt(item, 'version') || '*',
    repository: withoutFinalSlashes(stringAt(item, 'repository') ?? ''),
  }));
}

async function download(builder: ChartBuilder, dependency: Dependency, { plainHTTP }: FolderChart): Promise<Buffer> {
  const { data: ref } = chartRef.safeParse({ ...dependency, plainHTTP });
  if (!ref)
    throw new InputError(
      `the dependency ${dependency.name} is not in charts/, and "${withoutLogin(dependency.repository)}" with its version is no chart's address`,
    );
  // A range would give a new chart, and so new generated values, with any commit or after a restore.
  if (!isExactVersion(ref.version))
    throw new InputError(
      `the dependency ${ref.name} has the range ${ref.version}, and no Chart.lock has a version in it. Run helm dependency update, and commit Chart.lock`,
    );
  const chart = await builder.fetchChart(ref);
  if (isProblem(chart)) throw new InputError(chart.message, undefined, { reason: chart.reason, retry: 'backoff' });
  return chart.downloaded;
}

function readValuesFile({ limits }: ChartBuilder, tree: Tree, written: string): ReturnType<typeof parseValues> {
  const { path, kind } = locateIn(tree, '', written.replace(/^\/+/, ''), limits);
  return within(labelOf(path), () => {
    if (kind === 'folder') throw new InputError('it is a folder, where a file of values is needed');
    const text = decodeText(readUsed(tree, path));
    if (text.length > MAX_PARSED_BYTES) throw new InputError('a value file may have 2 MiB');
    if (readEncryptedYaml(text, limits))
      throw new InputError("it is encrypted with SOPS. Move it to the set's valueFiles, which are decrypted");
    return parseValues(text, limits);
  });
}

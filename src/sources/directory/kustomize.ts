// Runs kustomize on a staged folder, with its remote bases fetched and its encrypted files opened.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { overLimit, type Limits } from '../../api/limits.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { InputError, within } from '../../manifests/errors.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import { asProgramError, ProgramReport } from '../../runtime/program.js';
import type { Tree } from '../remote/tree.js';
import { withPlaceholders } from '../sops/encrypted-file.js';
import { failAt, openEncrypted, type BuiltFile, type DirectoryBuilder } from './builder.js';
import { failedPath, kustomizeCause } from './kustomize-errors.js';
import type { RemoteBase } from './remote-bases.js';
import {
  kustomizationIn,
  labelOf,
  MAX_PARSED_BYTES,
  NeedsBase,
  NeedsBuild,
  STAGED,
  StagedFiles,
  Staging,
  type KustomizationEdit,
  type Supplies,
} from './staging.js';

/** What one folder's build has left of its limits. */
interface Budget {
  builds: number;
  bases: number;
  baseBytes: number;
}

const MAX_BUILDS = 20;
const MAX_BASES = 20;
const SEPARATOR = /^---\n/m;

/**
 * kustomize can copy a decrypted value into any object. So a folder with encrypted files is built a second time with
 * placeholders, and each object that then differs is secret.
 */
export async function kustomize(
  builder: DirectoryBuilder,
  tree: Tree,
  path: string,
  edit: KustomizationEdit,
): Promise<BuiltFile[]> {
  const { limits, decryption = { state: 'Off' } } = builder;
  const budget = { builds: MAX_BUILDS, bases: MAX_BASES, baseBytes: limits.maxSourceBytes };
  const { files, encrypted } = await stage(builder, tree, path, edit, budget);
  const opened = new Map(files);
  const blind = new Map(files);
  for (const [staged, { path: source, file, isData }] of encrypted) {
    // A Secret may be meant to hold an encrypted file.
    if (isData && decryption.state === 'Off') continue;
    opened.set(staged, await openEncrypted(builder, source, file));
    blind.set(staged, withPlaceholders(file, limits));
  }
  const text = await runKustomize(builder, tree, opened, path);
  if (encrypted.size === 0 || decryption.state !== 'Ready') return [{ path, text, isOutput: true }];

  const twins = new Set((await runKustomize(builder, tree, blind, path).catch(asEmptyIfLasting)).split(SEPARATOR));
  const documents = text.split(SEPARATOR);
  const built: BuiltFile[] = [
    { path, text: documents.filter((document) => twins.has(document)).join('---\n'), isOutput: true },
    { path, text: documents.filter((document) => !twins.has(document)).join('---\n'), isOutput: true, isSecret: true },
  ];
  return built.filter((file) => file.text !== '');
}

function asEmptyIfLasting(error: unknown): string {
  if (error instanceof InputError && !error.facts.retry) return '';
  throw error;
}

/** Stages again and again, each time with one more remote base, or one more folder of generators and transformers. */
async function stage(
  builder: DirectoryBuilder,
  tree: Tree,
  folder: string,
  edit: KustomizationEdit | undefined,
  budget: Budget,
): Promise<StagedFiles> {
  if (budget.builds-- === 0)
    throw new InputError(
      `${folder || '.'}: its generators and transformers form a cycle, or need over ${MAX_BUILDS} builds`,
    );
  const supplies: Supplies = { built: new Map(), bases: new Map() };
  for (;;) {
    const staged = new StagedFiles();
    try {
      new Staging(tree, builder.limits, supplies, staged).add(folder, edit);
      return staged;
    } catch (error) {
      if (error instanceof NeedsBase) supplies.bases.set(error.key, await fetchWithin(builder, error.base, budget));
      else if (error instanceof NeedsBuild) supplies.built.set(error.key, await buildPlugins(builder, error, budget));
      else throw error;
    }
  }
}

async function buildPlugins(builder: DirectoryBuilder, { tree, folder }: NeedsBuild, budget: Budget): Promise<string> {
  const { files, encrypted } = await stage(builder, tree, folder, undefined, budget);
  for (const { path } of encrypted.values())
    failAt(path, new InputError('it is encrypted with SOPS, and no generator or transformer is decrypted'));
  return runKustomize(builder, tree, files, folder);
}

async function fetchWithin(
  { fetchBase, limits }: DirectoryBuilder,
  base: RemoteBase,
  budget: Budget,
): Promise<Tree | Problem> {
  const refuse = (why: string): Problem => newProblem('RenderFailed', `${base.url} is remote, and ${why}`);
  if (!fetchBase) return refuse('only a Directory entry fetches bases. Copy it into the repository');
  if (budget.bases-- === 0) return refuse(`a folder may have ${MAX_BASES} such bases`);
  const tree = await fetchBase(base);
  if (isProblem(tree)) return tree;
  budget.baseBytes -= tree.bytes;
  return budget.baseBytes < 0 ? refuse(`the bases together are ${overLimit('maxSourceBytes', limits)}`) : tree;
}

function runKustomize(
  builder: DirectoryBuilder,
  tree: Tree,
  files: StagedFiles['files'],
  path: string,
): Promise<string> {
  const { programs } = builder;
  return programs.inScratch(async (folder) => {
    for (const [name, content] of files) {
      await mkdir(dirname(join(folder, name)), { recursive: true });
      await writeFile(join(folder, name), content);
    }
    // Real repositories refer to files above their own folder. Nothing is there but what was checked.
    const args = ['build', '--load-restrictor=LoadRestrictionsNone', `./${posix.join(STAGED, path)}`];
    try {
      const bounds = { time: 'maxRenderMs', output: 'maxRenderBytes' } as const;
      return (await programs.run({ program: 'kustomize', args, folder, isAlone: true, ...bounds })).toString();
    } catch (error) {
      if (error instanceof ProgramReport) return failWithOutput(builder, tree, files, path, error.secretOutput());
      const { message, retry } = asProgramError(error);
      return failAt(path, new InputError(message, undefined, { retry }));
    }
  });
}

/** Throws what may be shown of kustomize's error, at the file in the repository that it is about. */
function failWithOutput(
  { limits, showSecrets }: DirectoryBuilder,
  tree: Tree,
  files: StagedFiles['files'],
  path: string,
  output: string,
): never {
  locateSyntaxError(files, output, limits);
  const failed = failedPath(output, files, path);
  const cause = showSecrets ? withoutStaging(output) : kustomizeCause(output);
  const file = tree.kindOf(failed) === 'folder' ? kustomizationIn(tree, failed) : failed;
  return failAt(file ?? failed, new InputError(`kustomize: ${cause}`));
}

/** kustomize counts lines from the start of a document. This throws the same error, at its line in the file. */
function locateSyntaxError(files: StagedFiles['files'], message: string, limits: Limits): void {
  const [, named] = /MalformedYAMLError: .*? in File: (\S+)/.exec(message) ?? [];
  if (!named) return;
  for (const [staged, text] of files) {
    const isNamed = staged.startsWith(`${STAGED}/`) && posix.basename(staged) === posix.basename(named);
    if (isNamed && typeof text === 'string' && text.length <= MAX_PARSED_BYTES)
      within(labelOf(posix.relative(STAGED, staged)), () => readYaml(text, limits));
  }
}

/** Leaves out kustomize's warnings, and the paths that only this run had. */
function withoutStaging(message: string): string {
  return message
    .replace(/^(# Warning: .*? automatically\. )+/, '')
    .replaceAll(`./${STAGED}/`, '')
    .replace(/'\.\/(?=[^'])/g, "'");
}

// Finds the programs that the sandbox runs, and installs those that are missing into the user's cache.
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { messageOf } from '../lib/text.js';
import {
  ENVTEST_VERSION,
  envtestArchive,
  installArchive,
  KUSTOMIZE_VERSION,
  kustomizeArchive,
  SOPS_VERSION,
  sopsArchive,
  type PinnedArchive,
} from './archives.js';
import { startChild } from './child.js';

export interface ProgramSearch {
  env: NodeJS.ProcessEnv;
  progress: (message: string) => void;
  signal?: AbortSignal;
}

/**
 * Programs that are installed together: from conda-forge if there is a micromamba, or else from their makers' own
 * archive.
 */
interface ProgramBundle {
  names: string;
  conda: { packages: string[]; folder: string };
  archive: { title: string; find: (platform: string, arch: string) => PinnedArchive; folder: string };
  /** What to do if the install fails. */
  advice: string;
}

const CONDA_PACKAGES = ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'etcd=3.4.16'];
const CONDA_FOLDER = 'conda-1.34.3';
const ENVTEST_FOLDER = `envtest-${ENVTEST_VERSION}`;
const KUSTOMIZE_FOLDER = `kustomize-${KUSTOMIZE_VERSION}`;
const SOPS_FOLDER = `go-sops-${SOPS_VERSION}`;
const STILL_WORKING_MS = 10_000;

const SERVERS: ProgramBundle = {
  names: 'etcd and kube-apiserver',
  conda: { packages: CONDA_PACKAGES, folder: CONDA_FOLDER },
  archive: { title: 'the envtest release', find: envtestArchive, folder: ENVTEST_FOLDER },
  advice: 'Put etcd and kube-apiserver on PATH, or name their folder in KUBEBUILDER_ASSETS.',
};

const KUSTOMIZE: ProgramBundle = {
  names: 'kustomize',
  conda: { packages: [`kustomize=${KUSTOMIZE_VERSION}`], folder: KUSTOMIZE_FOLDER },
  archive: { title: 'its release', find: kustomizeArchive, folder: KUSTOMIZE_FOLDER },
  advice: 'Put kustomize on PATH.',
};

const SOPS: ProgramBundle = {
  names: 'sops',
  conda: { packages: [`go-sops=${SOPS_VERSION}`], folder: SOPS_FOLDER },
  archive: { title: 'its release', find: sopsArchive, folder: SOPS_FOLDER },
  advice: 'Put sops on PATH.',
};

const BUILD_PROGRAMS = { kustomize: KUSTOMIZE, sops: SOPS };

/**
 * Finds the programs in KUBEBUILDER_ASSETS, on PATH or in the user's cache. If they are missing, installs them there.
 */
export async function findPrograms<N extends string>(
  names: readonly N[],
  search: ProgramSearch,
): Promise<Record<N, string>> {
  const { env } = search;
  const path = searchPath(env);
  if (env.KUBEBUILDER_ASSETS) {
    const inAssets = findAllPrograms(names, [env.KUBEBUILDER_ASSETS, ...path]);
    if (inAssets) return inAssets;
    throw new Error(
      `KUBEBUILDER_ASSETS is ${env.KUBEBUILDER_ASSETS}, but that and PATH do not hold all of ${names.join(', ')}`,
    );
  }
  const cache = cacheFolder(env);
  const cached = (): Record<N, string> | undefined =>
    findAllPrograms(names, [join(cache, CONDA_FOLDER, 'bin')]) ??
    findAllPrograms(names, [join(cache, ENVTEST_FOLDER, 'bin')]);
  const existing = findAllPrograms(names, path) ?? cached();
  if (existing) return existing;
  await install(SERVERS, search);
  const installed = cached();
  if (installed) return installed;
  throw new Error(`${cache} does not hold all of ${names.join(', ')}; delete it, or set KUBEBUILDER_ASSETS`);
}

/** The PATH for a controller. If it lacks the program, the one in the user's cache is added, and installed if need be. */
export async function pathWith(name: keyof typeof BUILD_PROGRAMS, search: ProgramSearch): Promise<string> {
  const path = searchPath(search.env);
  if (findAllPrograms([name], path)) return path.join(delimiter);
  const bundle = BUILD_PROGRAMS[name];
  const bin = join(cacheFolder(search.env), bundle.conda.folder, 'bin');
  if (!findAllPrograms([name], [bin])) await install(bundle, search);
  return [...path, bin].join(delimiter);
}

function searchPath(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean);
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'outfitter');
}

/** The path of each program, or undefined unless the folders contain all of them. */
export function findAllPrograms<N extends string>(
  names: readonly N[],
  folders: string[],
): Record<N, string> | undefined {
  const paths: Partial<Record<N, string>> = {};
  for (const name of names) {
    const file = folders.map((folder) => resolve(folder, name)).find(isProgram);
    if (!file) return undefined;
    paths[name] = file;
  }
  return paths as Record<N, string>;
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Installs into a scratch folder and then renames it, so that an interrupted install never looks finished. */
async function install({ names, conda, archive, advice }: ProgramBundle, search: ProgramSearch): Promise<void> {
  const { env, progress, signal } = search;
  const cache = cacheFolder(env);
  const micromamba = findAllPrograms(['micromamba'], searchPath(env))?.micromamba;
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, 'installing-'));
  const prefix = join(scratch, 'prefix');
  const ticker = setInterval(() => progress('Still installing'), STILL_WORKING_MS);
  try {
    const origin = micromamba ? 'conda-forge' : archive.title;
    progress(`Installing ${names} from ${origin} into ${cache}, once`);
    if (micromamba) await installConda(micromamba, conda.packages, prefix, join(scratch, 'log'), signal);
    else {
      await mkdir(join(prefix, 'bin'), { recursive: true });
      await installArchive(archive.find(process.platform, process.arch), join(prefix, 'bin'), search);
    }
    await moveIntoPlace(prefix, join(cache, micromamba ? conda.folder : archive.folder));
  } catch (error) {
    throw new Error(`${messageOf(error)}\n${advice}`);
  } finally {
    clearInterval(ticker);
    await rm(scratch, { recursive: true, force: true });
  }
}

async function moveIntoPlace(prefix: string, folder: string): Promise<void> {
  await rename(prefix, folder).catch((error: NodeJS.ErrnoException) => {
    // These two codes mean that another process has finished the same install.
    if (error.code !== 'ENOTEMPTY' && error.code !== 'EEXIST') throw error;
  });
}

async function installConda(
  micromamba: string,
  packages: string[],
  prefix: string,
  logFile: string,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const child = startChild(micromamba, ['create', '--yes', '--prefix', prefix, ...channel, ...packages], logFile);
  const stop = (): void => void child.stop();
  signal?.addEventListener('abort', stop);
  const code = await child.exited;
  signal?.removeEventListener('abort', stop);
  if (code !== 0) throw new Error(`micromamba failed:\n${child.lastOutput()}`);
}

import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { messageOf } from '../api/reasons.js';
import { startChild } from './child.js';
import { ENVTEST_VERSION, envtestRelease, installEnvtest } from './envtest.js';

export interface ProgramSearch {
  env: NodeJS.ProcessEnv;
  progress: (message: string) => void;
  signal?: AbortSignal;
}

const CONDA_PACKAGES = ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'etcd=3.4.16'];
const CONDA_FOLDER = 'conda-1.34.3';
const ENVTEST_FOLDER = `envtest-${ENVTEST_VERSION}`;
const STILL_WORKING_MS = 10_000;

/** Finds the programs in KUBEBUILDER_ASSETS, on PATH or in the user's cache. If they are missing, installs them there. */
export async function findPrograms<N extends string>(
  names: readonly N[],
  search: ProgramSearch,
): Promise<Record<N, string>> {
  const { env } = search;
  const path = (env.PATH ?? '').split(delimiter).filter(Boolean);
  if (env.KUBEBUILDER_ASSETS) {
    const found = allIn(names, [env.KUBEBUILDER_ASSETS, ...path]);
    if (found) return found;
    throw new Error(
      `KUBEBUILDER_ASSETS is ${env.KUBEBUILDER_ASSETS}, but that and PATH do not hold all of ${names.join(', ')}`,
    );
  }
  const cache = cacheFolder(env);
  const cached = (): Record<N, string> | undefined =>
    allIn(names, [join(cache, CONDA_FOLDER, 'bin')]) ?? allIn(names, [join(cache, ENVTEST_FOLDER, 'bin')]);
  const found =
    allIn(names, path) ??
    cached() ??
    (await install(cache, allIn(['micromamba'], path)?.micromamba, search).then(cached));
  if (!found)
    throw new Error(`${cache} does not hold all of ${names.join(', ')}; delete it, or set KUBEBUILDER_ASSETS`);
  return found;
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'outfitter');
}

/** The path of each program, or undefined unless the folders hold all of them. */
export function allIn<N extends string>(names: readonly N[], folders: string[]): Record<N, string> | undefined {
  const found = names.map((name) => [name, folders.map((folder) => resolve(folder, name)).find(isProgram)] as const);
  return found.every(([, file]) => file) ? (Object.fromEntries(found) as Record<N, string>) : undefined;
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
async function install(cache: string, micromamba: string | undefined, search: ProgramSearch): Promise<void> {
  const { progress, signal } = search;
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, 'installing-'));
  const prefix = join(scratch, 'prefix');
  const ticker = setInterval(() => progress('Still installing'), STILL_WORKING_MS);
  try {
    const origin = micromamba ? 'conda-forge' : 'the envtest release';
    progress(`Installing etcd and kube-apiserver from ${origin} into ${cache}, once`);
    if (micromamba) await installConda(micromamba, prefix, join(scratch, 'log'), signal);
    else {
      await mkdir(join(prefix, 'bin'), { recursive: true });
      await installEnvtest(envtestRelease(process.platform, process.arch), join(prefix, 'bin'), progress, signal);
    }
    const folder = join(cache, micromamba ? CONDA_FOLDER : ENVTEST_FOLDER);
    await rename(prefix, folder).catch((error: NodeJS.ErrnoException) => {
      // These two mean that another process has finished the same install.
      if (error.code !== 'ENOTEMPTY' && error.code !== 'EEXIST') throw error;
    });
  } catch (error) {
    throw new Error(
      `${messageOf(error)}\nPut etcd and kube-apiserver on PATH, or name their folder in KUBEBUILDER_ASSETS.`,
    );
  } finally {
    clearInterval(ticker);
    await rm(scratch, { recursive: true, force: true });
  }
}

async function installConda(micromamba: string, prefix: string, logFile: string, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const child = startChild(micromamba, ['create', '--yes', '--prefix', prefix, ...channel, ...CONDA_PACKAGES], logFile);
  const stop = (): void => void child.stop();
  signal?.addEventListener('abort', stop);
  const code = await child.exited;
  signal?.removeEventListener('abort', stop);
  if (code !== 0) throw new Error(`micromamba failed:\n${child.lastOutput()}`);
}

import { createHash } from 'node:crypto';
import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import { messageOf } from '../lib/text.js';
import { openDispatcher } from '../runtime/dispatcher.js';
import { ProxySettings } from '../runtime/proxy.js';
import { startChild } from './child.js';

export interface ProgramSearch {
  env: NodeJS.ProcessEnv;
  progress: (message: string) => void;
  signal?: AbortSignal;
}

/** Programs that are installed together: from conda-forge if there is a micromamba, or else from their makers' release. */
interface Bundle {
  names: string;
  conda: { packages: string[]; folder: string };
  release: { title: string; find: (platform: string, arch: string) => Release; folder: string };
  /** What to do if the install fails. */
  advice: string;
}

const CONDA_PACKAGES = ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'etcd=3.4.16'];
const CONDA_FOLDER = 'conda-1.34.3';
const ENVTEST_VERSION = 'v1.34.1';
const ENVTEST_FOLDER = `envtest-${ENVTEST_VERSION}`;
const KUSTOMIZE_VERSION = '5.8.1';
const KUSTOMIZE_FOLDER = `kustomize-${KUSTOMIZE_VERSION}`;
const STILL_WORKING_MS = 10_000;

const SERVERS: Bundle = {
  names: 'etcd and kube-apiserver',
  conda: { packages: CONDA_PACKAGES, folder: CONDA_FOLDER },
  release: { title: 'the envtest release', find: envtestRelease, folder: ENVTEST_FOLDER },
  advice: 'Put etcd and kube-apiserver on PATH, or name their folder in KUBEBUILDER_ASSETS.',
};

const KUSTOMIZE: Bundle = {
  names: 'kustomize',
  conda: { packages: [`kustomize=${KUSTOMIZE_VERSION}`], folder: KUSTOMIZE_FOLDER },
  release: { title: 'its release', find: kustomizeRelease, folder: KUSTOMIZE_FOLDER },
  advice: 'Put kustomize on PATH.',
};

/** Finds the programs in KUBEBUILDER_ASSETS, on PATH or in the user's cache. If they are missing, installs them there. */
export async function findPrograms<N extends string>(
  names: readonly N[],
  search: ProgramSearch,
): Promise<Record<N, string>> {
  const { env } = search;
  const path = searchPath(env);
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
  const found = allIn(names, path) ?? cached() ?? (await install(SERVERS, search).then(cached));
  if (!found)
    throw new Error(`${cache} does not hold all of ${names.join(', ')}; delete it, or set KUBEBUILDER_ASSETS`);
  return found;
}

/** The PATH for a controller. If it has no kustomize, the one in the user's cache is added, and installed if need be. */
export async function pathWithKustomize(search: ProgramSearch): Promise<string> {
  const path = searchPath(search.env);
  if (allIn(['kustomize'], path)) return path.join(delimiter);
  const bin = join(cacheFolder(search.env), KUSTOMIZE_FOLDER, 'bin');
  if (!allIn(['kustomize'], [bin])) await install(KUSTOMIZE, search);
  return [...path, bin].join(delimiter);
}

function searchPath(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean);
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
async function install({ names, conda, release, advice }: Bundle, search: ProgramSearch): Promise<void> {
  const { env, progress, signal } = search;
  const cache = cacheFolder(env);
  const micromamba = allIn(['micromamba'], searchPath(env))?.micromamba;
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, 'installing-'));
  const prefix = join(scratch, 'prefix');
  const ticker = setInterval(() => progress('Still installing'), STILL_WORKING_MS);
  try {
    const origin = micromamba ? 'conda-forge' : release.title;
    progress(`Installing ${names} from ${origin} into ${cache}, once`);
    if (micromamba) await installConda(micromamba, conda.packages, prefix, join(scratch, 'log'), signal);
    else {
      await mkdir(join(prefix, 'bin'), { recursive: true });
      await installRelease(release.find(process.platform, process.arch), join(prefix, 'bin'), search);
    }
    const folder = join(cache, micromamba ? conda.folder : release.folder);
    await rename(prefix, folder).catch((error: NodeJS.ErrnoException) => {
      // These two mean that another process has finished the same install.
      if (error.code !== 'ENOTEMPTY' && error.code !== 'EEXIST') throw error;
    });
  } catch (error) {
    throw new Error(`${messageOf(error)}\n${advice}`);
  } finally {
    clearInterval(ticker);
    await rm(scratch, { recursive: true, force: true });
  }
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

export interface Release {
  url: string;
  algorithm: 'sha256' | 'sha512';
  checksum: string;
  /** How many folders deep the archive has its programs. */
  depth: number;
}

/** As published in envtest-releases.yaml of kubernetes-sigs/controller-tools. */
const CHECKSUMS: Record<string, string> = {
  'darwin-amd64':
    'd9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0',
  'darwin-arm64':
    '43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809',
  'linux-amd64':
    'c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd',
  'linux-arm64':
    'bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903',
};

export function envtestRelease(platform: string, arch: string): Release {
  const target = `${platform}-${arch === 'x64' ? 'amd64' : arch}`;
  const sha512 = CHECKSUMS[target];
  if (!sha512) throw new Error(`no envtest release is pinned for ${target}; set KUBEBUILDER_ASSETS`);
  const tag = `envtest-${ENVTEST_VERSION}`;
  return {
    url: `https://github.com/kubernetes-sigs/controller-tools/releases/download/${tag}/${tag}-${target}.tar.gz`,
    algorithm: 'sha512',
    checksum: sha512,
    depth: 2,
  };
}

const KUSTOMIZE_CHECKSUMS: Record<string, string> = {
  darwin_amd64: 'ee7cf0c1e3592aa7bb66ba82b359933a95e7f2e0b36e5f53ed0a4535b017f2f8',
  darwin_arm64: '8886f8a78474e608cc81234f729fda188a9767da23e28925802f00ece2bab288',
  linux_amd64: '029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d',
  linux_arm64: '0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142',
};

function kustomizeRelease(platform: string, arch: string): Release {
  const target = `${platform}_${arch === 'x64' ? 'amd64' : arch}`;
  const checksum = KUSTOMIZE_CHECKSUMS[target];
  if (!checksum) throw new Error(`no kustomize release is pinned for ${target}`);
  const file = `kustomize/v${KUSTOMIZE_VERSION}/kustomize_v${KUSTOMIZE_VERSION}_${target}.tar.gz`;
  const url = `https://github.com/kubernetes-sigs/kustomize/releases/download/${file}`;
  return { url, algorithm: 'sha256', checksum, depth: 0 };
}

/** Puts a release's programs in `bin`, which must exist. Nothing is unpacked before its checksum has matched. */
export async function installRelease(
  { url, algorithm, checksum, depth }: Release,
  bin: string,
  { env, progress, signal }: ProgramSearch,
): Promise<void> {
  const { fetch } = await import('undici');
  const proxies = new ProxySettings(env);
  const dispatcher = await openDispatcher({ proxyFor: (server) => proxies.proxyFor(server) });
  const archive = join(bin, 'release.tar.gz');
  const hash = createHash(algorithm);
  try {
    const response = await fetch(url, { signal, dispatcher });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const total = Number(response.headers.get('content-length'));
    const counted = async function* (chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let received = 0;
      for await (const chunk of chunks) {
        const before = Math.floor((received / total) * 4);
        const quarters = Math.floor(((received += chunk.length) / total) * 4);
        if (total > 0 && quarters > before) progress(`Downloaded ${quarters * 25}%`);
        hash.update(chunk);
        yield chunk;
      }
    };
    await pipeline(counted(response.body), createWriteStream(archive), { signal });
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf(rootCause(error))}`);
  } finally {
    await dispatcher.destroy();
  }
  if (hash.digest('hex') !== checksum) throw new Error(`${url} does not have the pinned checksum`);
  await extract({ file: archive, cwd: bin, strip: depth, preserveOwner: false });
  await rm(archive);
}

/** `fetch` wraps an error once, and a proxy's refusal twice. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

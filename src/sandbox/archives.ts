// The archives in which the makers of the sandbox's programs publish them, each pinned by its checksum.
import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import { messageOf } from '../lib/text.js';
import { openDispatcher } from '../runtime/dispatcher.js';
import { ProxySettings } from '../runtime/proxy.js';

export const ENVTEST_VERSION = 'v1.34.1';
export const KUSTOMIZE_VERSION = '5.8.1';
export const SOPS_VERSION = '3.13.1';

interface DownloadOptions {
  /** The environment, for its proxy settings. */
  env: NodeJS.ProcessEnv;
  progress: (message: string) => void;
  signal?: AbortSignal;
}

export interface PinnedArchive {
  url: string;
  algorithm: 'sha256' | 'sha512';
  checksum: string;
  /** How many folders deep the archive has its programs, or the name of the program if the download is that itself. */
  content: { depth: number } | { program: string };
}

/** The SHA-512 of each archive, as published in envtest-releases.yaml of kubernetes-sigs/controller-tools. */
const ENVTEST_CHECKSUMS: Record<string, string> = {
  'darwin-amd64':
    'd9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0',
  'darwin-arm64':
    '43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809',
  'linux-amd64':
    'c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd',
  'linux-arm64':
    'bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903',
};

export function envtestArchive(platform: string, arch: string): PinnedArchive {
  const target = `${platform}-${arch === 'x64' ? 'amd64' : arch}`;
  const sha512 = ENVTEST_CHECKSUMS[target];
  if (!sha512) throw new Error(`no envtest release is pinned for ${target}; set KUBEBUILDER_ASSETS`);
  const tag = `envtest-${ENVTEST_VERSION}`;
  return {
    url: `https://github.com/kubernetes-sigs/controller-tools/releases/download/${tag}/${tag}-${target}.tar.gz`,
    algorithm: 'sha512',
    checksum: sha512,
    content: { depth: 2 },
  };
}

const KUSTOMIZE_CHECKSUMS: Record<string, string> = {
  darwin_amd64: 'ee7cf0c1e3592aa7bb66ba82b359933a95e7f2e0b36e5f53ed0a4535b017f2f8',
  darwin_arm64: '8886f8a78474e608cc81234f729fda188a9767da23e28925802f00ece2bab288',
  linux_amd64: '029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d',
  linux_arm64: '0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142',
};

export function kustomizeArchive(platform: string, arch: string): PinnedArchive {
  const target = `${platform}_${arch === 'x64' ? 'amd64' : arch}`;
  const checksum = KUSTOMIZE_CHECKSUMS[target];
  if (!checksum) throw new Error(`no kustomize release is pinned for ${target}`);
  const file = `kustomize/v${KUSTOMIZE_VERSION}/kustomize_v${KUSTOMIZE_VERSION}_${target}.tar.gz`;
  const url = `https://github.com/kubernetes-sigs/kustomize/releases/download/${file}`;
  return { url, algorithm: 'sha256', checksum, content: { depth: 0 } };
}

const SOPS_CHECKSUMS: Record<string, string> = {
  'darwin.amd64': 'dad79d1b1dea767ca38ffaa50e10330a3e807dd13c853ef9c880567acef4f1ef',
  'darwin.arm64': 'a2c0dd37eb031068af6ef213b78cfa67b7f1afd76c2e5cc404257f42bbc8367d',
  'linux.amd64': '620a9d7e3352ababeca6908cea24a6e8b14ce89a448ddbd3f94f1ef3398f470a',
  'linux.arm64': '19576fb1734dbf8fb77eda0cf0f3a2218f99bf4d33b814318e5e10d6babb9820',
};

export function sopsArchive(platform: string, arch: string): PinnedArchive {
  const target = `${platform}.${arch === 'x64' ? 'amd64' : arch}`;
  const checksum = SOPS_CHECKSUMS[target];
  if (!checksum) throw new Error(`no sops release is pinned for ${target}`);
  const url = `https://github.com/getsops/sops/releases/download/v${SOPS_VERSION}/sops-v${SOPS_VERSION}.${target}`;
  return { url, algorithm: 'sha256', checksum, content: { program: 'sops' } };
}

/** Puts an archive's programs in `bin`, which must exist. Nothing is unpacked before the checksum has matched. */
export async function installArchive(archive: PinnedArchive, bin: string, options: DownloadOptions): Promise<void> {
  const file = join(bin, 'release.tar.gz');
  const checksum = await download(archive, file, options);
  if (checksum !== archive.checksum) throw new Error(`${archive.url} does not have the pinned checksum`);
  const { content } = archive;
  if ('program' in content) {
    await chmod(file, 0o755);
    return rename(file, join(bin, content.program));
  }
  await extract({ file, cwd: bin, strip: content.depth, preserveOwner: false });
  await rm(file);
}

/** Writes the archive to `file`, and resolves to the checksum of what was received. */
async function download(
  { url, algorithm }: PinnedArchive,
  file: string,
  { env, progress, signal }: DownloadOptions,
): Promise<string> {
  const { fetch } = await import('undici');
  const proxies = new ProxySettings(env);
  const dispatcher = await openDispatcher({ proxyFor: (server) => proxies.proxyFor(server) });
  const hash = createHash(algorithm);
  try {
    const response = await fetch(url, { signal, dispatcher });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const countBytes = progressInQuarters(Number(response.headers.get('content-length')), progress);
    const observed = async function* (chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      for await (const chunk of chunks) {
        countBytes(chunk.length);
        hash.update(chunk);
        yield chunk;
      }
    };
    await pipeline(observed(response.body), createWriteStream(file), { signal });
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf(rootCause(error))}`);
  } finally {
    await dispatcher.destroy();
  }
  return hash.digest('hex');
}

/**
 * A counter of received bytes that reports each quarter of `total` as it is reached. An unknown total gets no reports.
 */
function progressInQuarters(total: number, progress: (message: string) => void): (bytes: number) => void {
  let received = 0;
  const quarters = (): number => Math.floor((received / total) * 4);
  return (bytes) => {
    const before = quarters();
    received += bytes;
    if (total > 0 && quarters() > before) progress(`Downloaded ${quarters() * 25}%`);
  };
}

/** `fetch` wraps an error once, and a proxy's refusal twice. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import { messageOf } from '../api/reasons.js';

export interface Release {
  url: string;
  sha512: string;
}

export const ENVTEST_VERSION = 'v1.34.1';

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
    sha512,
  };
}

/** Puts a release's programs in `bin`, which must exist. Nothing is unpacked before its checksum has matched. */
export async function installEnvtest(
  { url, sha512 }: Release,
  bin: string,
  progress: (message: string) => void,
  signal?: AbortSignal,
): Promise<void> {
  const archive = join(bin, 'envtest.tar.gz');
  const hash = createHash('sha512');
  try {
    const response = await fetch(url, { signal });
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
    throw new Error(`cannot download ${url}: ${messageOf((error as Error).cause ?? error)}`);
  }
  if (hash.digest('hex') !== sha512) throw new Error(`${url} does not have the pinned checksum`);
  // The programs are in controller-tools/envtest/.
  await extract({ file: archive, cwd: bin, strip: 2, preserveOwner: false });
  await rm(archive);
}

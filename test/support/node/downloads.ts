import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, dirname } from 'node:path';
import { create } from 'tar';
import { sha256 } from '../../../src/lib/json.js';
import { SOPS_VERSION } from '../../../src/sandbox/archives.js';
import { SOPS } from '../programs.js';
import { mustRun } from '../run.js';
import { HELM, KUSTOMIZE } from './requirements.js';

const pack = (program, prefix?) =>
  create({ cwd: dirname(program), prefix, gzip: { level: 1 }, follow: true, portable: true }, [
    basename(program),
  ]).concat();

async function helmRelease(arch) {
  // conda-forge's build adds a suffix to the version.
  const [version] = (await mustRun(HELM, ['version', '--template={{.Version}}'])).split('+');
  const name = `helm-${version}-linux-${arch}.tar.gz`;
  return [`/${name}`, await pack(HELM, `linux-${arch}`)];
}

async function kustomizeRelease(arch) {
  const version = (await mustRun(KUSTOMIZE, ['version'])).trim();
  return [`/kustomize/${version}/kustomize_${version}_linux_${arch}.tar.gz`, await pack(KUSTOMIZE)];
}

/**
 * A stand-in for the download sites of Helm, kustomize and sops, on loopback. It has the tests' own, packed as releases are.
 * `buildArgs` point the Dockerfile at it, and at their checksums.
 */
export async function serveDownloads() {
  const arch = (await mustRun('dpkg', ['--print-architecture'])).trim();
  const sops = [`/v${SOPS_VERSION}/sops-v${SOPS_VERSION}.linux.${arch}`, readFileSync(SOPS!)];
  const releases: any = { HELM: await helmRelease(arch), KUSTOMIZE: await kustomizeRelease(arch), SOPS: sops };
  const files = Object.fromEntries(Object.values<any>(releases));
  const server = createServer(({ url }, response) => response.writeHead(files[url!] ? 200 : 404).end(files[url!]));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const buildArgs = Object.entries<any>(releases).map(
    ([name, [, content]]) =>
      `--build-arg=${name}_DOWNLOADS=${url} --build-arg=${name}_${arch.toUpperCase()}=${sha256(content)}`,
  );
  return { buildArgs: buildArgs.join(' '), close: () => server.close() };
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { basename, dirname } from 'node:path';
import { create } from 'tar';
import { sha256 } from '../../../src/lib/json.js';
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
  const archive = await pack(HELM, `linux-${arch}`);
  return { [`/${name}`]: archive, [`/${name}.sha256sum`]: `${sha256(archive)}  ${name}\n` };
}

async function kustomizeRelease(arch) {
  const version = (await mustRun(KUSTOMIZE, ['version'])).trim();
  const archive = await pack(KUSTOMIZE);
  const nameOn = (system) => `kustomize_${version}_${system}_${arch}.tar.gz`;
  const checksums = `${sha256('')}  ${nameOn('darwin')}\n${sha256(archive)}  ${nameOn('linux')}\n`;
  return { [`/kustomize/${version}/${nameOn('linux')}`]: archive, [`/kustomize/${version}/checksums.txt`]: checksums };
}

/** A stand-in for the download sites of Helm and kustomize, on loopback. It has the tests' own, packed as releases are. */
export async function serveDownloads() {
  const arch = (await mustRun('dpkg', ['--print-architecture'])).trim();
  const files = { ...(await helmRelease(arch)), ...(await kustomizeRelease(arch)) };
  const server = createServer(({ url }, response) => response.writeHead(files[url!] ? 200 : 404).end(files[url!]));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, close: () => server.close() };
}

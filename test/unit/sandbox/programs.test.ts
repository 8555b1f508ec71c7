import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { envtestArchive, installArchive } from '../../../src/sandbox/archives.js';
import { findAllPrograms, findPrograms, pathWith } from '../../../src/sandbox/programs.js';
import { far, startConnectProxy } from '../../support/connect-proxy.js';

const root = mkdtempSync(join(tmpdir(), 'outfitter-programs-'));
afterAll(() => rmSync(root, { recursive: true }));

function folderWith(path, programs = {}) {
  const folder = join(root, path);
  mkdirSync(folder, { recursive: true });
  for (const [name, script] of Object.entries<any>(programs))
    writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return folder;
}

const archiveAt = (url, checksum) => ({ ...envtestArchive('linux', 'x64'), url, checksum });
const find = (env) => findPrograms(['etcd'], { env, progress: () => {} });

test('KUBEBUILDER_ASSETS comes before PATH, and PATH before the cache', async () => {
  const [assets, path, cached] = ['assets', 'path', 'cache/outfitter/envtest-v1.34.1/bin'].map((name) =>
    folderWith(name, { etcd: '' }),
  );
  const XDG_CACHE_HOME = join(root, 'cache');
  expect(await find({ KUBEBUILDER_ASSETS: assets, PATH: path, XDG_CACHE_HOME })).toEqual({
    etcd: join(assets!, 'etcd'),
  });
  expect(await find({ PATH: path, XDG_CACHE_HOME })).toEqual({ etcd: join(path!, 'etcd') });
  expect(await find({ XDG_CACHE_HOME })).toEqual({ etcd: join(cached!, 'etcd') });
  await expect(find({ KUBEBUILDER_ASSETS: root, XDG_CACHE_HOME })).rejects.toThrow(`KUBEBUILDER_ASSETS is ${root}`);
});

test('a failed install says why, and leaves nothing in the cache', async () => {
  const env = {
    PATH: folderWith('failing', { micromamba: 'echo the disk is full; exit 1' }),
    XDG_CACHE_HOME: folderWith('empty'),
  };
  await expect(find(env)).rejects.toThrow(/micromamba failed:\nthe disk is full[^]*KUBEBUILDER_ASSETS/);
  expect(readdirSync(join(root, 'empty/outfitter'))).toEqual([]);
});

test('an envtest archive, from a stand-in server, is unpacked only if its checksum is right', async () => {
  folderWith('release/controller-tools/envtest', { etcd: '', 'kube-apiserver': '' });
  const archive = await create({ cwd: join(root, 'release'), gzip: true }, ['controller-tools']).concat();
  const server = createServer((_request, response) => response.end(archive)).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as any).port}/envtest.tar.gz`;
  const bin = folderWith('bin');
  const said: string[] = [];

  await expect(installArchive(archiveAt(url, 'another'), bin, { env: {}, progress: () => {} })).rejects.toThrow(
    'does not have the pinned checksum',
  );
  expect(findAllPrograms(['etcd'], [bin])).toBeUndefined();
  const sha512 = createHash('sha512').update(archive).digest('hex');
  await installArchive(archiveAt(url, sha512), bin, { env: {}, progress: (line) => said.push(line) });
  expect(findAllPrograms(['etcd', 'kube-apiserver'], [bin])).toBeDefined();
  expect(said).toEqual(['Downloaded 100%']);
});

test('the download chooses a proxy for each server that a redirect leads to', async () => {
  folderWith('proxied/controller-tools/envtest', { etcd: '' });
  const archive = await create({ cwd: join(root, 'proxied'), gzip: true }, ['controller-tools']).concat();
  const server = createServer((request, response) =>
    request.url === '/moved' ? response.end(archive) : response.writeHead(302, { location: far(`${url}/moved`) }).end(),
  ).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const proxy = await startConnectProxy([url]);
  const pinned = archiveAt(url, createHash('sha512').update(archive).digest('hex'));
  const bin = folderWith('proxied-bin');
  const install = (http_proxy) => installArchive(pinned, bin, { env: { http_proxy }, progress: () => {} });

  await expect(install(`http://user:wrong@${proxy.host}`)).rejects.toThrow(/^cannot download [^@]*407[^@]*$/);
  await expect(install(`http://user:a#b@${proxy.host}`)).rejects.toThrow(/HTTP_PROXY must be a URL/);
  await install(proxy.url);
  expect(findAllPrograms(['etcd'], [bin])).toBeDefined();
  expect(proxy.tunnels).toEqual([new URL(far(url)).host]);
});

test('an archive is pinned for each platform that has one', () => {
  expect(envtestArchive('linux', 'x64').url).toMatch(/envtest-v1\.34\.1\/envtest-v1\.34\.1-linux-amd64\.tar\.gz$/);
  expect(() => envtestArchive('freebsd', 'x64')).toThrow('set KUBEBUILDER_ASSETS');
});

test('kustomize comes from PATH, or else is installed once, here by a stand-in for micromamba', async () => {
  const XDG_CACHE_HOME = folderWith('for-kustomize');
  const said: string[] = [];
  const pathFor = (PATH) =>
    pathWith('kustomize', { env: { PATH, XDG_CACHE_HOME }, progress: (line) => said.push(line) });
  const own = folderWith('own', { kustomize: '' });
  expect(await pathFor(own)).toBe(own);
  const micromamba = '[ "$8" = kustomize=5.8.1 ] && /bin/mkdir -p "$4/bin" && /bin/cp "$0" "$4/bin/kustomize"';
  const tools = folderWith('tools', { micromamba });
  const bin = join(XDG_CACHE_HOME, 'outfitter/kustomize-5.8.1/bin');
  expect([await pathFor(tools), await pathFor(tools)]).toEqual([`${tools}:${bin}`, `${tools}:${bin}`]);
  expect(said).toEqual([expect.stringContaining('Installing kustomize from conda-forge')]);
});

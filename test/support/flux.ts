// A stand-in for Flux's source-controller: it serves artifacts on loopback, and writes the status of a source.
import { once } from 'node:events';
import { mkdtempSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { create } from 'tar';
import { onTestFinished } from 'vitest';
import { sha256 } from '../../src/lib/json.js';
import { standInCrd } from '../../src/sandbox/seed.js';
import { folderOf } from './command.js';
import { writeTree } from './remotes.js';

const GROUP = 'source.toolkit.fluxcd.io';

export const fluxType = (kind = 'GitRepository') => `${GROUP}/v1 ${kind}`;

export const fluxCrds = () =>
  Object.entries({ GitRepository: 'gitrepositories', OCIRepository: 'ocirepositories', Bucket: 'buckets' }).map(
    ([kind, plural]) => {
      const crd: any = standInCrd(GROUP, kind, ['v1']);
      return { ...crd, metadata: { name: `${plural}.${GROUP}` }, spec: { ...crd.spec, names: { kind, plural } } };
    },
  );

export async function startSourceController(s) {
  const [folder, artifacts, requests] = [folderOf(), new Map<string, Buffer>(), [] as string[]];
  const server = createServer(({ url = '' }, response) => {
    requests.push(url);
    response.writeHead(artifacts.has(url) ? 200 : 404).end(artifacts.get(url));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  await s.management.apply(fluxCrds());
  return {
    url,
    requests,
    /** As in Flux, only the newest artifact of a source is served. */
    expire: () => artifacts.clear(),
    /** Resolves to the revision as messages show it. `artifact` overrides fields of the status. */
    async publish(files, { kind = 'GitRepository', ...artifact }: any = {}) {
      const cwd = mkdtempSync(join(folder, 'artifact-'));
      writeTree(cwd, files);
      const archive = await create({ cwd, gzip: true, portable: true }, readdirSync(cwd)).concat();
      const commit = sha256(archive).slice(0, 40);
      for (const path of artifacts.keys()) if (path.startsWith(`/${kind}/`)) artifacts.delete(path);
      artifacts.set(`/${kind}/${commit}.tar.gz`, archive);
      const usual = {
        url: `${url}/${kind}/${commit}.tar.gz`,
        digest: `sha256:${sha256(archive)}`,
        revision: `main@sha1:${commit}`,
      };
      await s.apply({
        apiVersion: `${GROUP}/v1`,
        kind,
        metadata: { name: 'platform' },
        status: { artifact: { ...usual, ...artifact } },
      });
      return `main@${commit.slice(0, 7)}`;
    },
  };
}

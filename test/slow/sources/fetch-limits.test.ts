// Charts and catalogs that are too large, or whose servers are slow or silent.
import { randomBytes } from 'node:crypto';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { catalog, catalogSays, FILES, useAgent } from '../../support/catalogs.js';
import { GREETING, settings, useChart } from '../../support/charts.js';
import { folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { LOGIN } from '../../support/remotes.js';
import { mustRun } from '../../support/run.js';
import { API, condition, eventually } from '../../support/scenario.js';

describe.skipIf(!HELM[4])('a chart', () => {
  test('past a limit is refused by the name of its flag', async ({ own, remotes }) => {
    const s = await own({ flags: ['--max-source-bytes=200000', '--max-render-bytes=100000', '--max-render-ms=8000'] });
    await s.cluster();
    const repeat = (size) => settings(`a: {{ if .Values.go }}{{ repeat ${size} "x" }}{{ end }}`);
    for (const [name, files, reason, flag] of [
      ['download', { noise: randomBytes(300_000) }, 'FetchFailed', '--max-source-bytes'],
      ['output', repeat(200_000), 'RenderFailed', '--max-render-bytes'],
      ['unpacked', { zeros: Buffer.alloc(300_000) }, 'FetchFailed', '--max-source-bytes'],
      ['memory', repeat(2_000_000_000), 'RenderFailed', '--max-render-memory-mib'],
      [
        'time',
        settings('a: {{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}'),
        'RenderFailed',
        '--max-render-ms',
      ],
    ] as any) {
      await useChart(s, remotes, await remotes.publish(files, { name }), { valuesTemplate: 'go: true' });
      await s.until(reason, { message: flag });
    }
    expect(s.controller.errors()).toEqual([]);
  });

  test('is fetched while many others wait for a silent repository', async ({ own, remotes, proxies }) => {
    const s = await own();
    // A stand-in for a repository that accepts a connection and never answers.
    const silent = await proxies.tcp(s.a, 'silent');
    await s.cluster();
    for (let index = 0; index < 10; index++) {
      const chart = { repository: silent.access.url, name: `silent${index}`, version: '1.0.0' };
      await s.set({ resources: [{ kind: 'HelmChart', name: 'app', chart }] }, `silent${index}`);
    }
    await expect.poll(() => silent.open()).toBe(4);
    await useChart(s, remotes, await remotes.publish(GREETING));
    await s.until('Applied');
    silent.close();
  });
});

test('a large catalog is kept in parts, a larger one is refused, and at rest nothing is written', async ({
  own,
  remotes,
}) => {
  const s = await own({ flags: [`--ca-file=${join(remotes.folder, 'ca.crt')}`, '--max-source-bytes=4000000'] });
  const noise = (bytes) => ({ 'addons/agent/notes.txt': randomBytes(bytes) });
  const secrets = async () =>
    (await s.management.list('Secret', s.namespace)).filter(({ type }) => type.endsWith('/catalog'));
  await Promise.all([catalog(s, remotes, {}, LOGIN), s.cluster(), useAgent(s)]);
  for (const bytes of [2_000_000, 1_000_000]) {
    await catalogSays(s, 'Fetched', (await remotes.push({ ...FILES, ...noise(bytes) })).slice(0, 7));
  }
  expect(await secrets()).toHaveLength(2);
  await s.untilSet('Ready');
  await s.barrier();
  let writes;
  await s.restart('SIGTERM', () => (writes = s.management.writes(s.id)));
  const asked = remotes.requests.length;
  await expect.poll(() => remotes.requests.length).toBeGreaterThan(asked + 12);
  expect(s.management.writes(s.id)).toEqual(writes);
  await remotes.push(noise(5_000_000));
  await catalogSays(s, 'FetchFailed', '--max-source-bytes');
  await s.restart('SIGKILL');
  await s.cluster('b');
  await s.until('Applied', { cluster: 'b' });
});

test('catalogs on silent servers share four processes, and leave one for the rest', async ({
  own,
  remotes,
  proxies,
}) => {
  const s = await own();
  // Stand-ins for Git servers that accept a connection and never answer.
  const silent = await Promise.all([1, 2, 3].map(() => proxies.tcp(s.a, 'silent')));
  const open = () => silent.map((server) => server.open());
  const point = (name: string, url: string) =>
    s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name(name) }, spec: { git: { url } } });
  for (let index = 0; index < 20; index++) await point(`silent${index}`, `${silent[0].access.url}/${index}.git`);
  await expect.poll(open).toEqual([2, 0, 0]);
  // It is last in line for the silent server when it is given its right address.
  await point('catalog', `${silent[0].access.url}/last.git`);
  await s.barrier();
  await remotes.push(FILES);
  await catalog(s, remotes);
  await catalogSays(s, 'Fetched');
  for (let index = 20; index < 60; index++)
    await point(`silent${index}`, `${silent[1 + (index % 2)].access.url}/a.git`);
  await s.barrier();
  await expect.poll(() => open().reduce((sum, more) => sum + more)).toBe(3);
  expect(silent.reduce((sum, { accepted }) => sum + accepted, 0)).toBe(3);
});

test('the wait for a process does not count against its time', async ({ own, remotes, proxies }) => {
  const s = await own({ flags: ['--max-fetch-ms=4000'] });
  await remotes.push(FILES);
  const silent = await Promise.all([1, 2, 3, 4, 5, 6].map(() => proxies.tcp(s.a, 'silent')));
  for (const [index, { access }] of silent.entries()) {
    const spec = { git: { url: `${access.url}/a.git` } };
    await s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name(`silent${index}`) }, spec });
  }
  await catalog(s, remotes);
  const first = await eventually(async () => condition(await s.get('AddonCatalog', 'catalog')).reason);
  expect(first).toBe('Fetched');
});

test.for(['objectname', 'ls-tree'])(
  "a timeout in Git's step %s is named, and is no verdict on the commit",
  async (field, { own, remotes }) => {
    const git = (await mustRun('sh', ['-c', 'command -v git'])).trim();
    // A stand-in for Git, which hangs in that step for as long as the file "slow" is there.
    const script = `#!/bin/sh\ncase "$*" in *${field}*) [ -e "\${0%/*}/slow" ] && sleep 60;; esac\nexec ${git} "$@"\n`;
    const bin = folderOf({ git: script, slow: '' });
    chmodSync(join(bin, 'git'), 0o755);
    const s = await own({ flags: ['--max-fetch-ms=3000'], env: { PATH: `${bin}:${process.env.PATH}` } });
    await remotes.push(FILES);
    await catalog(s, remotes);
    await catalogSays(s, 'FetchFailed', '--max-fetch-ms');
    rmSync(join(bin, 'slow'));
    await catalogSays(s, 'Fetched');
  },
);

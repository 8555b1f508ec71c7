// `npm run addons:check`, against a chart repository and a stand-in for a registry, both on loopback.
import { expect } from 'vitest';
import { findNewerAddons } from '../../../scripts/newer-addons.js';
import { CATALOG } from '../../support/addons.js';
import { folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { ROOT } from '../../support/paths.js';
import { writeTree } from '../../support/remotes.js';
import { run } from '../../support/run.js';

test('it lists the newer charts and images, and its exit code tells them from a failure', async ({ remotes }) => {
  const registry = new URL(remotes.url).host;
  const catalog = folderOf({
    'agent/addon.yaml': JSON.stringify({
      name: 'agent',
      description: 'An agent',
      versions: ['1.35.1', '1.36.0'].map((version) => ({ version, kubernetes: version.replace(/\d+$/, 'x') })),
    }),
    'agent/templates/a.yaml.hbs': ['one', 'two']
      .map((name) => `- image: ${registry}/maker/${name}:v{{addon.version}}\n`)
      .join(''),
    'app/addon.yaml': JSON.stringify({
      name: 'app',
      description: 'An app',
      chart: { repository: `${remotes.url}/charts`, name: 'app', namespace: 'app' },
      versions: [{ version: '0.8.1', chart: { version: '3.1.0' } }],
    }),
  });
  const publish = (one, two, charts) =>
    writeTree(remotes.folder, {
      'v2/maker/one/tags/list': JSON.stringify({ tags: one }),
      'v2/maker/two/tags/list': JSON.stringify({ tags: two }),
      'charts/index.yaml': charts && JSON.stringify({ entries: { app: charts.map((version) => ({ version })) } }),
    });
  const flags = [`--catalog=${catalog}`, `--ca-file=${remotes.folder}/ca.crt`];
  const check = () => run('npm', ['run', '--silent', 'addons:check', '--', ...flags], { cwd: ROOT, env: process.env });

  publish(['v1.35.1', 'v1.36.0'], ['v1.35.1', 'v1.36.0'], ['3.0.9', '3.1.0']);
  expect(await check()).toMatchObject({ code: 0, stdout: 'agent: up to date\napp: up to date\n' });

  const both = ['v1.34.9', 'v1.35.2', 'v1.35.3', 'v1.37.0', 'v1.37.1-arm64', 'v1.38.0-rc.1', 'latest'];
  publish([...both, 'v1.36.1'], both, ['3.0.9', '3.1.0', '3.2.0', '4.0.0-beta.1']);
  expect(await check()).toMatchObject({
    code: 1,
    stdout: 'agent: its maker has 1.35.3, 1.37.0\napp: its maker has the chart 3.2.0\n',
  });

  publish(both, both, null);
  expect(await check()).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('app: not checked: app cannot be listed'),
  });
});

test('each built-in add-on has a chart or an image to ask about', async () => {
  const checks = await findNewerAddons(CATALOG, { list: async () => ['v99.0.0'] });
  expect(checks).toMatchObject([...CATALOG.keys()].map((addon) => ({ addon, newer: ['99.0.0'] })));
});

import { join } from 'node:path';
import { expect } from 'vitest';
import { GREETING } from '../../support/charts.js';
import { command, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { API } from '../../support/scenario.js';

const set = (
  { name = 'app', version = '1.0.0', greeting = 'hello', target = 'settings', path = '/data/greeting' },
  id,
  repository,
) => `\
apiVersion: ${API}
kind: ClusterResourceSet
metadata: {name: ${id}}
spec:
  strategy: Reconcile
  resources:
    - {kind: HelmChart, name: app, chart: {repository: ${repository}, name: ${name}, version: ${version}}}
  values: {chartValues: {app: {greeting: ${greeting}}}}
  patches:
    - {target: {name: ${target}}, operations: [{op: replace, path: ${path}, value: patched}]}
`;

const CASES = {
  good: {},
  name: { name: 'ap' },
  path: { path: '/data/greting' },
  target: { target: 'setings' },
  value: { greeting: '3' },
  version: { version: '1.0.1' },
};

test.skipIf(!HELM[4])(
  "lint finds a chart's mistakes with --fetch, and sends no request without it",
  async ({ remotes }) => {
    const schema = JSON.stringify({ properties: { greeting: { type: 'string' } } });
    const { repository } = await remotes.publish({ ...GREETING, 'values.schema.json': schema });
    const files = Object.entries(CASES).map(([id, mistake]) => [`${id}.yaml`, set(mistake, id, repository)]);
    const addon = `name: app\ndescription: An app\nversions:\n  - version: 1.0.0\n    chart: {repository: ${remotes.url}/moved, name: app, version: 2.0.0, namespace: app}\n`;
    const cwd = folderOf({ ...Object.fromEntries(files), 'addons/app/addon.yaml': addon });
    const lint = (...flags) => command(['lint', '.', ...flags], { cwd });
    expect(await lint()).toMatchObject({ code: 0, stdout: expect.stringContaining('No findings') });
    const trust = `--ca-file=${join(remotes.folder, 'ca.crt')}`;
    expect((await lint(trust)).stderr).toContain('need --fetch');
    expect(remotes.requests).toEqual([]);

    const host = new URL(remotes.url).host;
    const { code, stdout } = await lint('--fetch', trust, `--registry-mirror=${host}/moved=${host}/charts`);
    expect(stdout.trimEnd().split('\n')).toEqual(
      [
        /^addons\/app\/addon.yaml:1: error: .*2\.0\.0.*Its index has 1\.0\.0/,
        /^name.yaml:7: error: .*no chart named ap/,
        /^path.yaml:10: error: .*the path does not exist/,
        /^target.yaml:10: error: .*no rendered object matches/,
        /^value.yaml:7: error: .*greeting/,
        /^version.yaml:7: error: .*Its index has 1\.0\.0/,
        /^6 errors, 0 warnings/,
      ].map((line) => expect.stringMatching(line)),
    );
    expect(code).toBe(1);
  },
);

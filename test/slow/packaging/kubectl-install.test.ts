import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { asAccount, freshCluster, HOME, runPod, writeProviderFiles } from '../../support/own-chart.js';
import { HELM } from '../../support/programs.js';
import { configMap, Scenario } from '../../support/scenario.js';

test.skipIf(!HELM[4])('kubectl applies install.yaml, and its controller installs a set', async ({ sandbox }) => {
  const folder = folderOf();
  const [server] = await Promise.all([freshCluster(sandbox, 'kubectl-install', 4), writeProviderFiles(folder)]);
  const file = join(folder, 'install.yaml');
  const text = readFileSync(file, 'utf8');
  // kubectl applies a file from its top.
  expect(parseObjects(text)[0]).toMatchObject({ kind: 'Namespace', metadata: { name: HOME } });
  expect(text).not.toMatch(/helm\.sh\/resource-policy: keep|managed-by: "?Helm|addon-outfitter/);

  // A Pod that breaks the restricted profile would bring a warning.
  expect(await server.kubectl(['apply', '--server-side', '-f', file])).toMatchObject({ code: 0, stderr: '' });
  const established = await server.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
  expect(established).toMatchObject({ code: 0 });

  const controller = await runPod(server, sandbox);
  const s = await new Scenario(server, 'default', server).prepare();
  await s.installed([configMap('addon')]);
  expect([await controller.stop(), controller.errors()]).toEqual([0, []]);
  expect(asAccount(server).filter(({ code }) => code === 403)).toEqual([]);
});

// A Directory is stored as `kubectl apply --server-side` stores the same kustomization.
import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect } from 'vitest';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { DiskTree, pathsUnder } from '../../../src/sources/remote/tree.js';
import { folderOf } from '../../support/command.js';
import { test as base } from '../../support/fixtures.js';
import { startSourceController } from '../../support/flux.js';
import { OVERLAYS, REPOSITORY } from '../../support/kustomizations.js';
import { KUSTOMIZE } from '../../support/programs.js';
import { eventually } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { stored } from '../../support/stored-objects.js';

/** A file with a line `CHECKOUT PATH` for each public kustomization. The checkouts are beside it. */
const LIST = process.env.OUTFITTER_KUSTOMIZATIONS;
const PUBLIC = LIST
  ? readFileSync(LIST, 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(' '))
  : [];

const test = base.extend<any>({
  servers: [
    async ({ sandbox }, use) => {
      // The public ones bring webhooks with no backend.
      const flags = ['--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook'];
      await use(await Promise.all(['kubectl', 'outfitter'].map((name) => startAudited(sandbox, name, { flags }))));
    },
    { scope: 'file' },
  ],
});

async function compare({ own, servers: [byKubectl, a] }, root, files, path) {
  const s = await own({ servers: { a, b: a } });
  // This is what `-k` does, but that it lets a kustomization read files above its folder, as Flux does.
  const built = await byKubectl.kubectl(['kustomize', '--load-restrictor=LoadRestrictionsNone', join(root, path)]);
  const objects: any[] = parseObjects(built.stdout);
  expect(objects).not.toEqual([]);
  const made = objects.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name);
  for (const name of new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? [])))
    if (!made.includes(name)) await Promise.all([byKubectl, a].map((server) => server.createNamespace(name)));
  const source =
    (await byKubectl.kubectl(['kustomize', join(root, path)])).code === 0 ? ['-k', join(root, path)] : ['-f', '-'];
  await eventually(async () =>
    expect(await byKubectl.kubectl(['apply', '--server-side', ...source], built.stdout)).toMatchObject({ code: 0 }),
  );
  await (await startSourceController(s)).publish(files);
  const entry = { kind: 'Directory', name: 'app', sourceRef: { kind: 'GitRepository', name: 'platform' }, path };
  await Promise.all([s.cluster(), s.set({ targetNamespace: 'default', resources: [entry] })]);
  await s.until('Applied', { type: 'Applied' });
  expect((await s.inventory()).objects).toHaveLength(objects.length);
  for (const object of objects) expect(await stored(a, object)).toEqual(await stored(byKubectl, object));
  await s.remove();
  await s.deleteClusters();
}

test.skipIf(!KUSTOMIZE).for(OVERLAYS)('%s is stored as kubectl stores it', (path, { own, servers }) =>
  compare({ own, servers }, folderOf(REPOSITORY), REPOSITORY, path),
);

test.skipIf(!KUSTOMIZE || !LIST).for(LIST ? PUBLIC : [['(OUTFITTER_KUSTOMIZATIONS is not set)', '']])(
  '%s %s is stored as kubectl stores it',
  ([checkout, path], { own, servers }) => {
    const tree = new DiskTree(resolve(dirname(LIST!), checkout!));
    const paths = pathsUnder(tree, '').filter((one) => !one.startsWith('.git/') && tree.kindOf(one) === 'file');
    return compare({ own, servers }, tree.root, Object.fromEntries(paths.map((one) => [one, tree.read(one)])), path);
  },
);

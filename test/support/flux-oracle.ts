// Compares each set that `migrate` makes of a Kustomization with what the real `flux build kustomization` prints.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DEFAULT_LIMITS } from '../../src/api/limits.js';
import { seal } from '../../src/manifests/manifests.js';
import { readYaml } from '../../src/manifests/yaml/reader.js';
import { buildOverlay, createCheckoutBuilder } from '../../src/migrate/flux/checkouts.js';
import { convertSetup } from '../../src/migrate/flux/conversions.js';
import { discoverFlux } from '../../src/migrate/flux/discovery.js';
import { renderSet } from '../../src/migrate/flux/proof.js';
import { Programs } from '../../src/runtime/program.js';
import { readFiles } from '../../src/workspace/files.js';
import { FLUX, PROGRAMS_PATH } from './programs.js';
import { mustRun } from './run.js';

const OWNER = /^kustomize\.toolkit\.fluxcd\.io\/name(space)?$/;

/** Each of Flux's own kinds has no place in a set, and neither has Flux. */
function withoutFlux(objects) {
  const installsFlux = objects.some(({ metadata }) => metadata.name.endsWith('.fluxcd.io'));
  return objects.filter(
    ({ apiVersion, metadata }) =>
      !/fluxcd\.(io|controlplane\.io)\//.test(apiVersion) &&
      !(installsFlux && metadata.labels?.['app.kubernetes.io/part-of'] === 'flux'),
  );
}

/** `flux build` masks what is encrypted, and a set has placeholders there. So of a Secret, only the keys are compared. */
function comparable({ apiVersion, kind, namespace, name: written, body }) {
  // The hash in a generated Secret's name is of what stands for its content.
  const name = kind === 'Secret' ? written.replace(/-[2-9bcdfghkmt]{10}$/, '') : written;
  const { metadata, sops: _sops, ...content } = JSON.parse(body);
  const without = (map = {}) =>
    Object.entries(map ?? {}).filter(([key]) => !OWNER.test(key) && !key.endsWith('/recreate'));
  if (kind === 'Secret') content.data = Object.keys(content.data ?? {}).sort();
  const maps = {
    labels: Object.fromEntries(without(metadata.labels)),
    annotations: Object.fromEntries(without(metadata.annotations)),
  };
  return [`${apiVersion} ${kind} ${namespace}/${name}`, { ...content, metadata: { ...metadata, ...maps, name } }];
}

/** As it masks a Secret, `flux build` drops the quotes of its values. */
function withTextSecrets(object) {
  if (object.kind !== 'Secret' || !object.stringData) return object;
  return { ...object, stringData: Object.fromEntries(Object.keys(object.stringData).map((key) => [key, ''])) };
}

async function buildWithFlux({ object }, root, path, substitute) {
  const folder = mkdtempSync(join(tmpdir(), 'flux-oracle-'));
  try {
    // A dry run reads no ConfigMap or Secret, so their variables are given inline.
    const postBuild = object.spec.postBuild && { substitute: { ...object.spec.postBuild.substitute, ...substitute } };
    if (object.spec.postBuild?.substituteFrom?.length) postBuild.substitute.none = 'none';
    const file = join(folder, 'kustomization.yaml');
    const metadata = { name: object.metadata.name, namespace: 'flux-system' };
    writeFileSync(file, JSON.stringify({ ...object, metadata, spec: { ...object.spec, postBuild } }));
    const args = [
      'build',
      'kustomization',
      metadata.name,
      `--path=${join(root, path)}`,
      `--kustomization-file=${file}`,
      '--dry-run',
    ];
    const printed = await mustRun(FLUX, args, { env: { HOME: folder } });
    const objects = readYaml(printed, DEFAULT_LIMITS).map(({ value }): any => value);
    return withoutFlux(objects).map((built) => seal(withTextSecrets(built)));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** `root` is the checkout of every source in `sources`. `seenByFlux` is a copy of it as Flux's source-controller packs it. */
export async function migrateBesideFlux(entry, root, { sources = ['flux-system'], seenByFlux = root } = {}) {
  const programs = new Programs({ PATH: PROGRAMS_PATH }, DEFAULT_LIMITS, new AbortController().signal);
  const build = createCheckoutBuilder(new Map(sources.map((name) => [name, root])), programs);
  const input: any =
    (await buildOverlay(entry, programs)) ??
    (await readFiles([entry], DEFAULT_LIMITS)).written.map(({ object }) => object);
  const setup = await discoverFlux(input, build);
  const { installers } = await convertSetup(setup, setup.installers, { name: 'east', namespace: 'fleet' }, [], build);
  const ofSets = {};
  const ofFlux = {};
  const drafts = {};
  for (const [installer, { set, obstacles }] of installers as Map<any, any>) {
    const id = `${installer.kind} ${installer.object.metadata.namespace}/${installer.object.metadata.name}`;
    if (obstacles.length > 0) drafts[id] = obstacles;
    if (obstacles.length > 0 || !set || installer.kind !== 'Kustomization') continue;
    const { objects, values }: any = await renderSet(installer, set.spec, setup.objects, build);
    const built: any = await buildWithFlux(installer, seenByFlux, set.spec.resources[0].path ?? '', values);
    ofSets[id] = Object.fromEntries(objects.map(comparable));
    ofFlux[id] = Object.fromEntries(built.map(comparable));
  }
  return { ofSets, ofFlux, drafts, total: installers.size };
}

// Strategic merge patches, beside the real kustomize.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { sameJson } from '../../../src/lib/json.js';
import { extractManifests } from '../../../src/manifests/manifests.js';
import { MERGE_SCHEMAS } from '../../../src/manifests/patches/merge-keys.js';
import { strategicMerge } from '../../../src/manifests/patches/strategic-merge.js';
import { readYaml } from '../../../src/manifests/yaml/reader.js';
import { writeYaml } from '../../../src/manifests/yaml/writer.js';
import { folderOf } from '../../support/command.js';
import { deployment, inPod, MERGES, thing, UNLIKE_KUSTOMIZE } from '../../support/merges.js';
import { CORPUS } from '../../support/paths.js';
import { KUSTOMIZE } from '../../support/programs.js';
import { seeded, seeds } from '../../support/random.js';

type Case = [object: any, patch: any];

const read = (text): any[] =>
  readYaml(text, DEFAULT_LIMITS)
    .flatMap(extractManifests)
    .map(({ object }) => object);

/** kustomize's result and ours for each case. One run takes up to 25, since its time grows with their square. */
function results(cases: Case[]): { theirs: any; ours: any; patch: any }[] {
  if (cases.length > 25) return [...results(cases.slice(0, 25)), ...results(cases.slice(25))];
  const objects = cases.map(([object], at) => ({ ...object, metadata: { ...object.metadata, name: `case-${at}` } }));
  const patches = cases.map(([{ apiVersion, kind }, patch], at) => ({
    target: { name: `case-${at}` },
    patch: writeYaml({ apiVersion, kind, ...patch, metadata: { name: 'not-used', ...patch.metadata } }),
  }));
  const folder = folderOf({
    'kustomization.yaml': JSON.stringify({ resources: ['all.yaml'], patches }),
    'all.yaml': objects.map(writeYaml).join('\n---\n'),
  });
  const built = read(execFileSync(KUSTOMIZE!, ['build', folder], { encoding: 'utf8', maxBuffer: 1 << 28 }));
  return cases.map(([, patch], at) => ({
    theirs: built.find(({ metadata }) => metadata.name === `case-${at}`),
    ours: strategicMerge(objects[at], patch),
    patch,
  }));
}

const differing = (cases: Case[]) => results(cases).filter(({ theirs, ours }) => !sameJson(theirs, ours));

/** An object with an item called `id` in each list that the schema merges. */
function filled({ keys, fields = {} }: any, id): any {
  if (keys?.length === 0) return [id];
  const own = Object.fromEntries(Object.entries(fields).map(([name, schema]) => [name, filled(schema, id)]));
  if (!keys) return own;
  return ['shared', id].map((name) => ({ ...own, ...Object.fromEntries(keys.map((key) => [key, name])) }));
}

function randomCase(seed): Case {
  const { below, pick } = seeded(seed);
  const some = (items) =>
    items
      .filter(() => below(2))
      .map((item) => [below(100), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  const protocols = pick([[undefined], ['TCP', 'UDP']]);
  const pod = (isPatch) => {
    const fields = (all) =>
      Object.fromEntries(
        some(Object.entries(all)).map(([key, value]) => [key, isPatch && below(8) === 0 ? null : value]),
      );
    const list = (ids, more) =>
      some(ids).map((id) => (isPatch && below(5) === 0 ? { ...id, $patch: 'delete' } : { ...id, ...fields(more()) }));
    const ids = (key) => ['a', 'b', 'c'].map((name) => ({ [key]: name }));
    const word = () => pick(['x', 'z', '1', 'true', '']);
    const ports = [80, 443].flatMap((containerPort) =>
      protocols.map((protocol) => ({ containerPort, ...(protocol && { protocol }) })),
    );
    const container = () => ({
      image: word(),
      args: some(['-a', '-b']),
      env: list(ids('name'), () => ({ value: word() })),
      ports: list(ports, () => ({ name: word(), hostPort: below(9) })),
      volumeMounts: list(ids('mountPath'), () => ({ name: word() })),
    });
    return inPod({
      containers: list(ids('name'), container),
      ...fields({
        volumes: list(ids('name'), () => ({ emptyDir: {}, secret: fields({ secretName: word() }) })),
        tolerations: some(ids('key')),
        nodeSelector: {
          ...fields({ a: word(), b: word() }),
          ...(isPatch && pick([{}, { $patch: 'replace' }, { $patch: 'delete' }])),
        },
      }),
    });
  };
  return [deployment(pod(false)), pod(true)];
}

describe.skipIf(!KUSTOMIZE)('beside kustomize (skipped without it)', () => {
  test("the unit tests' table", () => {
    expect(differing(MERGES.map(([, object, patch]) => [object, patch]))).toEqual([]);
  });

  test('the documented differences are differences', () => {
    for (const { theirs, ours } of results(UNLIKE_KUSTOMIZE.map(([, object, patch]) => [object, patch])))
      expect(ours).not.toEqual(theirs);
  });

  test('every merge key, and kinds that kustomize does not know', () => {
    const unknown = [
      'autoscaling/v2/HorizontalPodAutoscaler',
      'admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy',
      'argoproj.io/v1alpha1/Rollout',
    ];
    const cases = [...MERGE_SCHEMAS.keys(), ...unknown].map((type): Case => {
      const schema = MERGE_SCHEMAS.get(type) ?? MERGE_SCHEMAS.get('apps/v1/Deployment');
      const [apiVersion, kind] = type.split(/\/(?=\w+$)/);
      return [thing(apiVersion, kind, filled(schema, 'old')), filled(schema, 'new')];
    });
    expect(differing(cases)).toEqual([]);
  });

  test('seeded patches', () => {
    expect(differing(seeds(200).map(randomCase))).toEqual([]);
  });

  test.skipIf(!CORPUS)('real objects, each patched with the next of its kind (needs OUTFITTER_CORPUS)', () => {
    const folder = join(CORPUS!, 'corpus/manifests');
    const objects = readdirSync(folder).flatMap((file) => read(readFileSync(join(folder, file), 'utf8')));
    // kustomize drops a patch of a port if only one side names the protocol.
    for (const { kind, spec } of objects)
      for (const port of kind === 'Service' ? (spec.ports ?? []) : []) port.protocol ??= 'TCP';
    const cases = ['Deployment', 'DaemonSet', 'Service', 'ValidatingWebhookConfiguration'].flatMap((kind) => {
      const all = objects.filter((one) => one.kind === kind);
      return all.slice(1).map((next, at): Case => [all[at], next]);
    });
    // kustomize makes 1 over a quoted "25%" into "1", which the API server refuses.
    const loose = (object) =>
      JSON.parse(JSON.stringify(object).replace(/("max(?:Surge|Unavailable)":)"(\d+)"/g, '$1$2'));
    expect(cases.length).toBeGreaterThan(10);
    for (const { theirs, ours } of results(cases)) expect(ours).toEqual(loose(theirs));
  });
});

// Checks a converted Kustomization: its set is rendered, and compared with what Flux makes of the same folder.
import { stringify } from 'yaml';
import type { Cluster } from '../../api/cluster.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { Annotation } from '../../api/names.js';
import { describeObject, groupOf, isSecretKind, type KubeObject } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { ResourceRef, SetSpec } from '../../api/set.js';
import { exactJson, parseExactJson, type JsonObject } from '../../lib/json.js';
import { firstFew, shorten } from '../../lib/text.js';
import { InputError, within } from '../../manifests/errors.js';
import { BARE_JOB, type RenderJob } from '../../manifests/job.js';
import { seal, type Sealed } from '../../manifests/manifests.js';
import { mergeValues } from '../../manifests/template/context.js';
import { parseVariables, variableNamesIn } from '../../manifests/variables/expressions.js';
import { createExpander, isSwitchedOff } from '../../manifests/variables/substituter.js';
import { readYamlValue } from '../../manifests/yaml/reader.js';
import { Renderer } from '../../render/renderer.js';
import { diffFields } from '../../reports/field-changes.js';
import { filesOfBuild } from '../../sources/directory/stored.js';
import { describeManifest } from './api.js';
import { findBuildSource, type Build } from './discovery.js';
import { isSkippedByFlux, objectsToApply } from './kustomization.js';
import type { FluxObjects, Kustomization } from './objects.js';
import { isSubstituted, Variables } from './variables.js';

const MAX_DIFFERENCES = 10;
const MAX_LINE = 200;

/** The set's templates are all literal text, so any Cluster will do. */
const ANY_CLUSTER = {
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Cluster',
  metadata: { name: 'any', namespace: 'default' },
} as Cluster;

/** A set's objects, and the values that its variables had. */
interface ProofRender {
  objects: Sealed[];
  values: Record<string, string>;
}

/** Renders the set of a Kustomization whose folder was built. */
export async function renderSet(
  kustomization: Kustomization,
  spec: SetSpec,
  objects: FluxObjects,
  build: Build,
): Promise<ProofRender | Problem> {
  const from = findBuildSource(kustomization, objects);
  const [entry] = spec.resources;
  if (!from || !entry) throw new Error('a converted Kustomization has a source and an entry');
  const { path = '', fileRules, namespace, components, kustomize } = entry;
  const keys = spec.decryption ? 'Age' : 'None';
  const built = (await build({ ...from, path, fileRules, namespace, components, kustomize, keys })) ?? [];
  if (isProblem(built)) return built;
  const values = findValues(new Variables(kustomization, objects), built);
  const rendered = new Renderer({ limits: DEFAULT_LIMITS, now: () => 0 }).render(toJob(spec, entry, built, values));
  return isProblem(rendered) ? rendered : { objects: 'objects' in rendered ? rendered.objects : [], values };
}

/** A sentence for each difference. There are none to find unless the folder was built. */
export async function findDifferences(
  kustomization: Kustomization,
  spec: SetSpec,
  objects: FluxObjects,
  build: Build,
): Promise<string[]> {
  if (kustomization.contents?.from !== 'build') return [];
  const rendered = await renderSet(kustomization, spec, objects, build);
  if (isProblem(rendered)) return [`its set cannot be rendered: ${rendered.message}`];
  try {
    const differences = compare(applyAsFlux(kustomization, rendered.values), rendered.objects);
    const more = differences.length - MAX_DIFFERENCES;
    return more > 0 ? [...differences.slice(0, MAX_DIFFERENCES), `${more} more objects differ`] : differences;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return [`Flux cannot apply it: ${error.message}`];
  }
}

/** The value of each variable in the objects. One that was not read gets its default, or else a stand-in, on both sides. */
function findValues(variables: Variables, objects: KubeObject[]): Record<string, string> {
  const values = new Map<string, string>();
  const text = exactJson(objects);
  const withoutDefaults = new Set(variableNamesIn(text.replace(/\$\{\w+:?[-=]/g, '')));
  for (const name of variableNamesIn(text)) {
    const found = variables.lookUp(name);
    if (found.state === 'Known') values.set(name, found.value);
    if (found.state === 'Unread' && withoutDefaults.has(name)) values.set(name, 'unread');
  }
  return Object.fromEntries(values);
}

function toJob(spec: SetSpec, entry: ResourceRef, built: KubeObject[], values: JsonObject): RenderJob {
  const text = built.map((object) => exactJson(object)).join('\n---\n');
  const files = filesOfBuild(entry, [{ path: entry.path ?? '', text, isOutput: true }]);
  return {
    ...BARE_JOB,
    sources: [{ entry: { kind: entry.kind, name: entry.name }, files, substitute: entry.substitute }],
    inputs: { cluster: ANY_CLUSTER },
    values: [values],
    setPatches: spec.patches ?? [],
  };
}

/** Flux writes each object as YAML, replaces the variables in that text, reads it again, and then adds `commonMetadata`. */
function applyAsFlux(kustomization: Kustomization, values: Record<string, string>): Sealed[] {
  const { spec } = kustomization;
  const known = new Map(Object.entries(values));
  const expand = createExpander(DEFAULT_LIMITS, (name) => known.get(name) ?? '');
  const apply = (written: JsonObject): Sealed => {
    const text = stringify(written, { version: '1.1', lineWidth: 0, singleQuote: true, aliasDuplicateObjects: false });
    const isReplaced = isSubstituted(spec) && !isSwitchedOff(written) && /\$[${]/.test(text);
    const object = isReplaced ? (readYamlValue(expand(parseVariables(text)), DEFAULT_LIMITS) as JsonObject) : written;
    const common = Object.entries(spec.commonMetadata ?? {}).filter(([, map]) => Object.keys(map ?? {}).length > 0);
    return seal({
      ...object,
      metadata: mergeValues([object.metadata as JsonObject, Object.fromEntries(common) as JsonObject]),
    });
  };
  return objectsToApply(kustomization)
    .filter((object) => !isSkippedByFlux(object))
    .map((object) => within(describeManifest(object), () => apply(object as unknown as JsonObject)));
}

function compare(ofFlux: Sealed[], ofSet: Sealed[]): string[] {
  const keyOf = (object: Sealed): string => `${groupOf(object.apiVersion)} ${describeObject(object)}`;
  const twins = new Map(ofSet.map((object) => [keyOf(object), object]));
  const differences: string[] = [];
  for (const object of ofFlux) {
    const twin = twins.get(keyOf(object));
    twins.delete(keyOf(object));
    if (!twin) {
      differences.push(`the set lacks ${describeObject(object)}`);
      continue;
    }
    const mask = { shows: () => !isSecretKind(object.kind), key: (key: string) => key };
    const fields = diffFields(comparablePart(object), comparablePart(twin), mask).map(
      ({ path, lines }) => `${path}: ${shorten(lines.join(' '), MAX_LINE)}`,
    );
    if (fields.length > 0)
      differences.push(`${describeObject(object)} differs, - from Flux and + from the set: ${firstFew(fields)}`);
  }
  return [...differences, ...[...twins.values()].map((object) => `Flux does not apply ${describeObject(object)}`)];
}

/** `force` has become an annotation. Empty annotations and none are the same to an API server. */
function comparablePart({ body }: Sealed): JsonObject {
  const object = parseExactJson(body) as JsonObject;
  const metadata = object.metadata as JsonObject;
  const { [Annotation.recreate]: _recreate, ...annotations } = (metadata.annotations ?? {}) as JsonObject;
  return { ...object, metadata: { ...metadata, annotations } };
}

// `diff --offline`: compares what two checkouts render, for the Clusters in the files or else for samples.
import type { Cluster } from '../../../api/cluster.js';
import { keyOf, nameOf, type NamespacedName } from '../../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../../api/reasons.js';
import { strategyOf, type ResourceSet } from '../../../api/set.js';
import { objectKey } from '../../../inventory/objects.js';
import { canonicalJson, parseExactJson, sameJson, type Json } from '../../../lib/json.js';
import { hideValues } from '../../../manifests/redact.js';
import { diffFields } from '../../../reports/field-changes.js';
import type { Clock } from '../../../runtime/timings.js';
import { UNMASKED } from '../../../workspace/masks.js';
import { isTrueBeyondSample, judgeSeverity } from '../../../workspace/missing-inputs.js';
import type { PreviewOptions } from '../../../workspace/preview.js';
import { isSampleName, listSamples } from '../../../workspace/samples.js';
import type { Workspace } from '../../../workspace/workspace.js';
import { forEachCluster } from '../../shared/each-cluster.js';
import { composeNote } from '../advice.js';
import { pauseNote } from '../dry-run.js';
import type { DiffOptions } from '../fleet-diff.js';
import { describeMoves } from '../moves.js';
import { emptyDiff, summarizeSet, withWindowProblem, type PairDiff, type SetDiff } from '../results.js';
import { describeUngated } from '../ungated.js';
import { describePrediction } from './changes.js';
import { predict, type Prediction, type RenderedSide, type Transition } from './predict.js';
import { OfflineRenderer, type Placement } from './render.js';

type OfflineOptions = Omit<PreviewOptions, 'connection'> &
  Pick<DiffOptions, 'chooses' | 'concurrency' | 'progress' | 'clock'> & {
    /** Whether a set that has no Cluster in the files is compared on a sample. */
    withSample: boolean;
  };

type Renderers = Record<'before' | 'after', OfflineRenderer>;

/** One cluster, with the sets that each checkout puts on it. */
interface Scene {
  cluster: { namespace: string; name: string };
  before: Placement[];
  after: Placement[];
  /** The sets to report. The others are there for the objects that they share. */
  asked: ResourceSet[];
}

/** Either a set's diff on a cluster is known from its renders, or the engine has yet to predict its changes. */
type Comparison = { kind: 'decided'; diff: PairDiff } | { kind: 'toPredict'; diff: PairDiff; transition: Transition };

/** What the change from `base` to `head` does to clusters that have exactly what `base` renders. No cluster is asked. */
export async function diffCheckouts(base: Workspace, head: Workspace, options: OfflineOptions): Promise<SetDiff[]> {
  const renderers = { before: new OfflineRenderer(base, options), after: new OfflineRenderer(head, options) };
  const sets = distinct([...base.fleet.sets.all(), ...head.fleet.sets.all()]);
  const real = realScenes(base, head, options.chooses);
  const placed = new Set(real.flatMap(({ asked }) => asked.map(({ metadata }) => keyOf(metadata))));
  const unplaced = options.withSample ? sets.filter(({ metadata }) => !placed.has(keyOf(metadata))) : [];
  const scenes = [...real, ...(await sampleScenes(renderers, unplaced))].filter(({ asked }) => asked.length > 0);
  const diffs = (await forEachCluster(scenes, options, (scene) => diffScene(scene, renderers, options.clock))).flat();
  const sorted = sets.sort((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata)));
  return Promise.all(sorted.map(({ metadata }) => diffSet(metadata, base, head, diffs)));
}

async function diffSet(name: NamespacedName, base: Workspace, head: Workspace, diffs: PairDiff[]): Promise<SetDiff> {
  const before = base.fleet.sets.get(name);
  const after = head.fleet.sets.get(name);
  const own = diffs.filter(({ pair }) => keyOf(pair.set) === keyOf(name));
  const spec = after ? diffFields(before && specWithoutContent(before), specWithoutContent(after), UNMASKED) : [];
  return {
    ...summarizeSet(name, undefined, withWindowProblem(after, own)),
    pace: before ? undefined : 'The set is new',
    ungated: await describeUngated(head, after, (kind, object) => base.data(kind, object)),
    removed: after ? undefined : { deletionPolicy: before?.spec.deletionPolicy ?? 'Orphan' },
    spec: spec.length > 0 ? spec : undefined,
  };
}

/** A scene for each chosen Cluster in either checkout. */
function realScenes(base: Workspace, head: Workspace, chooses: (cluster: Cluster) => boolean): Scene[] {
  const clusters = distinct([...base.fleet.clusters.all(), ...head.fleet.clusters.all()]);
  return clusters.filter(chooses).map((cluster) => {
    const before = placementsOn(base, cluster);
    const after = placementsOn(head, cluster);
    return { cluster: nameOf(cluster), before, after, asked: distinct([...before, ...after].map(({ set }) => set)) };
  });
}

function placementsOn({ fleet }: Workspace, { metadata }: Cluster): Placement[] {
  const cluster = fleet.clusters.get(metadata);
  return cluster ? fleet.setsOn(cluster).map(({ set, binding }) => ({ set, cluster, binding })) : [];
}

/** Sets with the same selectors are on the same clusters, whichever those are, so they share their samples. */
async function sampleScenes(renderers: Renderers, sets: ResourceSet[]): Promise<Scene[]> {
  const scenes = new Map<string, Scene>();
  for (const set of sets) {
    const { metadata, spec } = set;
    const { namespace } = metadata;
    const inBase = renderers.before.workspace.fleet.sets.get(metadata);
    const inHead = renderers.after.workspace.fleet.sets.get(metadata);
    const revisions = [
      inBase && (await renderers.before.readRevision(inBase)),
      inHead && (await renderers.after.readRevision(inHead)),
    ];
    const samples = revisions.flatMap((revision) => (revision ? listSamples(revision, namespace) : []));
    for (const { name, cluster } of new Map(samples.map((sample) => [sample.name, sample])).values()) {
      const key = canonicalJson([namespace, spec.namespaceSelector, spec.clusterSelector ?? metadata.name, name]);
      const scene = scenes.get(key) ?? { cluster: { namespace, name }, before: [], after: [], asked: [] };
      scenes.set(key, scene);
      if (inBase) scene.before.push({ set: inBase, cluster });
      if (inHead) scene.after.push({ set: inHead, cluster });
      scene.asked.push(set);
    }
  }
  return [...scenes.values()];
}

async function diffScene(scene: Scene, renderers: Renderers, clock: Clock): Promise<PairDiff[]> {
  const comparisons = await Promise.all(scene.asked.map((set) => compareSet(set, scene, renderers)));
  const changing = comparisons
    .filter((comparison) => comparison.kind === 'toPredict')
    .map(({ transition }) => transition);
  // The other sets matter only where an object comes or goes, and rendering them may be costly.
  const bystanders = changing.some(movesObjects) ? await renderBystanders(changing, scene, renderers) : [];
  const transitions = [...changing, ...bystanders];
  const predictions = await predict(transitions, clock);
  const describing = comparisons.map(async (comparison) => {
    if (comparison.kind === 'decided') return comparison.diff;
    const { diff, transition } = comparison;
    const prediction = predictions.get(transition);
    const others = transitions.filter((other) => other !== transition);
    return prediction ? withPrediction(diff, prediction, transition, others) : diff;
  });
  return Promise.all(describing);
}

async function withPrediction(
  diff: PairDiff,
  prediction: Prediction,
  transition: Transition,
  others: Transition[],
): Promise<PairDiff> {
  const othersInBase = others.map(({ before }) => before).filter((side) => side !== undefined);
  const changes = await describePrediction(prediction, transition, othersInBase);
  const { problem, pruneWait } = prediction;
  const { after } = transition;
  const secrets = after?.render.secrets ?? [];
  const problems = problem ? [newProblem(problem.reason, hideValues(problem.message, secrets))] : [];
  const note = diff.note ?? (after && composeNote(pauseNote(after), after.render, changes.length > 0));
  const isUpdate = after && strategyOf(after.set.spec) === 'Reconcile';
  const moves = isUpdate ? describeMoves(transition.before?.render, after.render) : [];
  return { ...diff, changes, problems, moves, approvalCause: pruneWait?.toApprove?.cause, note };
}

async function compareSet(set: ResourceSet, scene: Scene, renderers: Renderers): Promise<Comparison> {
  const { fleet: head } = renderers.after.workspace;
  const isSample = isSampleName(scene.cluster.name);
  const before = scene.before.find((placement) => isOf(set, placement));
  const after = scene.after.find((placement) => isOf(set, placement));
  const diff = emptyDiff({ set: nameOf(set), cluster: scene.cluster });
  if (!isSample && !head.clusters.get(scene.cluster))
    return decided({ ...diff, note: 'the Cluster is no longer in the files' });
  const pin = after?.binding?.spec.revision;
  if (pin) return decided({ ...diff, note: `it is pinned to revision ${pin}` });
  const note = isSample && before && after ? reachNote(before.set, after.set) : undefined;
  if (await haveSameInputs(before, after, renderers)) return decided({ ...diff, note });

  const [old, current] = await Promise.all([renderSide(renderers.before, before), renderSide(renderers.after, after)]);
  if (current && isProblem(current)) return compareWithBrokenHead(diff, current, isSample);
  if (old && isProblem(old)) return compareWithBrokenBase(diff, old, current);
  const transition = { before: old && withPolicyOf(head.sets.get(set.metadata) ?? set, old), after: current };
  return { kind: 'toPredict', diff: { ...diff, note }, transition };
}

async function haveSameInputs(
  before: Placement | undefined,
  after: Placement | undefined,
  renderers: Renderers,
): Promise<boolean> {
  if (!before || !after) return false;
  const inputs = await renderers.before.serializeInputs(before);
  return inputs !== undefined && inputs === (await renderers.after.serializeInputs(after));
}

function compareWithBrokenHead(diff: PairDiff, problem: Problem, isSample: boolean): Comparison {
  return lacksInput(problem, isSample) ? notCompared(diff, problem.message) : decided({ ...diff, problems: [problem] });
}

function compareWithBrokenBase(diff: PairDiff, { message }: Problem, after: RenderedSide | undefined): Comparison {
  if (!after) return notCompared(diff, `In the base: ${message}`);
  const note = `every object is shown as new, since the base cannot be rendered: ${message}`;
  return { kind: 'toPredict', diff: { ...diff, note }, transition: { after } };
}

/** A cluster that stops matching is treated by the deletion policy that the set has after the change. */
function withPolicyOf({ spec: { deletionPolicy } }: ResourceSet, side: RenderedSide): RenderedSide {
  return { ...side, set: { ...side.set, spec: { ...side.set.spec, deletionPolicy } } };
}

function decided(diff: PairDiff): Comparison {
  return { kind: 'decided', diff };
}

function notCompared(diff: PairDiff, message: string): Comparison {
  return decided({ ...diff, unreachable: { reason: 'NotCompared', message } });
}

function isOf({ metadata }: ResourceSet, { set }: Placement): boolean {
  return keyOf(set.metadata) === keyOf(metadata);
}

async function renderSide(
  renderer: OfflineRenderer,
  placement: Placement | undefined,
): Promise<RenderedSide | Problem | undefined> {
  if (!placement) return undefined;
  const render = await renderer.render(placement);
  return isProblem(render) ? render : { ...placement, workspace: renderer.workspace, render };
}

function movesObjects({ before, after }: Transition): boolean {
  const keysOf = (side: RenderedSide | undefined): string[] => (side?.render.objects ?? []).map(objectKey).sort();
  return !sameJson(keysOf(before), keysOf(after));
}

/** The other sets on the cluster, each as the head renders it. A set that cannot be rendered is left out. */
async function renderBystanders(changing: Transition[], scene: Scene, renderers: Renderers): Promise<Transition[]> {
  const changingSides = changing.map(({ before, after }) => after ?? before).filter((side) => side !== undefined);
  const others = scene.after.filter((placement) => !changingSides.some(({ set }) => isOf(set, placement)));
  const sides = await Promise.all(others.map((placement) => renderSide(renderers.after, placement)));
  return sides
    .filter((side): side is RenderedSide => side !== undefined && !isProblem(side))
    .map((side) => ({ before: side, after: side }));
}

/** Whether the files lack something that the management cluster may well have. */
function lacksInput(problem: Problem, isSample: boolean): boolean {
  return (
    judgeSeverity(problem) === 'warning' || (isSample && problem.missing !== undefined && !isTrueBeyondSample(problem))
  );
}

function reachNote({ spec: before }: ResourceSet, { spec: after }: ResourceSet): string | undefined {
  if (sameJson([before.clusterSelector, before.namespaceSelector], [after.clusterSelector, after.namespaceSelector]))
    return undefined;
  const fate = after.deletionPolicy === 'Delete' ? 'it is uninstalled from' : 'its objects stay on';
  return `its selectors change, and ${fate} each cluster that stops matching. Add the Clusters with -f to see which`;
}

/** The spec without the fields whose content reaches objects. The objects' diff shows that, with secrets hidden. */
function specWithoutContent({ spec }: ResourceSet): Json {
  const resources = spec.resources.map((entry) => ({ ...entry, valuesTemplate: undefined, substitute: undefined }));
  const layers = spec.layers?.map((layer) => ({ ...layer, values: undefined, patches: undefined }));
  return parseExactJson(canonicalJson({ ...spec, resources, layers, values: undefined, patches: undefined }));
}

/** Of several objects with one name, the last counts. */
function distinct<T extends ResourceSet | Cluster>(objects: T[]): T[] {
  return [...new Map(objects.map((object) => [keyOf(object.metadata), object])).values()];
}

import PQueue from 'p-queue';
import type { Cluster } from '../../../api/cluster.js';
import { keyOf, nameOf } from '../../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../../api/reasons.js';
import type { ResourceSet } from '../../../api/set.js';
import { pauseOf } from '../../../fleet/pauses.js';
import { objectKey } from '../../../inventory/objects.js';
import { canonicalJson, parseExactJson, sameJson, type Json } from '../../../lib/json.js';
import { hideValues } from '../../../manifests/redact.js';
import { fieldChanges } from '../../../reports/field-changes.js';
import { UNMASKED } from '../../../workspace/masks.js';
import { isTrueBeyondSample, SAMPLE, SAMPLE_NAME, severityOf } from '../../../workspace/missing-inputs.js';
import type { PreviewOptions } from '../../../workspace/preview.js';
import type { Workspace } from '../../../workspace/workspace.js';
import { summarize, withWindowProblem, type DiffOptions, type Outcome, type SetDiff } from '../fleet-diff.js';
import { describePrediction } from './changes.js';
import { predict, type Side, type Transition } from './predict.js';
import { OfflineRenderer, type Placement } from './render.js';

export type OfflineOptions = Omit<PreviewOptions, 'connection'> &
  Pick<DiffOptions, 'chooses' | 'concurrency' | 'progress'> & {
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

/** What the change from `base` to `head` does to clusters that have exactly what `base` renders. It asks no cluster. */
export async function diffCheckouts(base: Workspace, head: Workspace, options: OfflineOptions): Promise<SetDiff[]> {
  const renderers = { before: new OfflineRenderer(base, options), after: new OfflineRenderer(head, options) };
  const sets = distinct([...base.fleet.sets.all(), ...head.fleet.sets.all()]);
  const real = distinct([...base.fleet.clusters.all(), ...head.fleet.clusters.all()]).map((cluster): Scene => {
    const [before, after] = [placementsOn(base, cluster), placementsOn(head, cluster)];
    const asked = distinct([...before, ...after].map(({ set }) => set));
    return { cluster: nameOf(cluster), before, after, asked: options.chooses(cluster) ? asked : [] };
  });
  const placed = new Set(real.flatMap(({ asked }) => asked.map(({ metadata }) => keyOf(metadata))));
  const unplaced = options.withSample ? sets.filter(({ metadata }) => !placed.has(keyOf(metadata))) : [];
  const scenes = [...real, ...sampleScenes(base, head, unplaced)].filter(({ asked }) => asked.length > 0);
  let done = 0;
  const queue = new PQueue({ concurrency: options.concurrency });
  queue.on('completed', () => options.progress(++done, scenes.length));
  const outcomes = (await queue.addAll(scenes.map((scene) => () => diffScene(scene, renderers)))).flat();
  return sets
    .sort((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata)))
    .map(({ metadata }): SetDiff => {
      const [before, after] = [base.fleet.sets.get(metadata), head.fleet.sets.get(metadata)];
      const own = outcomes.filter(({ pair }) => keyOf(pair.set) === keyOf(metadata));
      const spec = after ? fieldChanges(before && settingsOf(before), settingsOf(after), UNMASKED) : [];
      return {
        ...summarize(metadata, undefined, withWindowProblem(after, own)),
        pace: before ? undefined : 'The set is new',
        removed: after ? undefined : { deletionPolicy: before?.spec.deletionPolicy ?? 'Orphan' },
        spec: spec.length > 0 ? spec : undefined,
      };
    });
}

function placementsOn({ fleet }: Workspace, { metadata }: Cluster): Placement[] {
  const cluster = fleet.clusters.get(metadata);
  return cluster ? fleet.setsOn(cluster).map(({ set, binding }) => ({ set, cluster, binding })) : [];
}

/** Sets with the same selectors are on the same clusters, whichever those are, so they share a sample. */
function sampleScenes(base: Workspace, head: Workspace, sets: ResourceSet[]): Scene[] {
  const scenes = new Map<string, Scene>();
  for (const set of sets) {
    const { metadata, spec } = set;
    const { namespace } = metadata;
    const key = canonicalJson([namespace, spec.namespaceSelector, spec.clusterSelector ?? metadata.name]);
    const scene = scenes.get(key) ?? { cluster: { namespace, name: SAMPLE_NAME }, before: [], after: [], asked: [] };
    scenes.set(key, scene);
    const sample = {
      ...SAMPLE,
      metadata: { ...SAMPLE.metadata, namespace, labels: spec.clusterSelector?.matchLabels },
    };
    const placementIn = ({ fleet }: Workspace): Placement[] =>
      [fleet.sets.get(metadata) ?? []].flat().map((one) => ({ set: one, cluster: sample }));
    scene.before.push(...placementIn(base));
    scene.after.push(...placementIn(head));
    scene.asked.push(set);
  }
  return [...scenes.values()];
}

async function diffScene(scene: Scene, renderers: Renderers): Promise<Outcome[]> {
  const judged = await Promise.all(scene.asked.map((set) => judge(set, scene, renderers)));
  const changing = judged.flatMap(({ transition }) => transition ?? []);
  // The other sets matter only where an object comes or goes, and rendering them may be costly.
  const bystanders = changing.some(movesObjects) ? await bystandersOf(changing, scene, renderers) : [];
  const all = [...changing, ...bystanders];
  const predictions = await predict(all);
  const describing = judged.map(async ({ outcome, transition }): Promise<Outcome> => {
    const prediction = transition && predictions.get(transition);
    if (!transition || !prediction) return outcome;
    const others = all.flatMap((other) => (other === transition ? [] : (other.before ?? [])));
    const changes = await describePrediction(prediction, transition, others);
    const { problem, pruneWait } = prediction;
    const secrets = transition.after?.render.secrets ?? [];
    const problems = problem ? [newProblem(problem.reason, hideValues(problem.message, secrets))] : [];
    const pause = transition.after && changes.length > 0 ? pauseOf(transition.after) : undefined;
    const note = outcome.note ?? (pause && `nothing is written while ${pause}`);
    return { ...outcome, changes, problems, held: pruneWait?.toApprove?.cause, note };
  });
  return Promise.all(describing);
}

/** The outcome for one set. With a `transition`, its changes have yet to be predicted. */
async function judge(
  set: ResourceSet,
  scene: Scene,
  renderers: Renderers,
): Promise<{ outcome: Outcome; transition?: Transition }> {
  const isSample = scene.cluster.name === SAMPLE_NAME;
  const before = scene.before.find((placement) => isOf(set, placement));
  const after = scene.after.find((placement) => isOf(set, placement));
  const unchanged: Outcome = { pair: { set: nameOf(set), cluster: scene.cluster }, changes: [], problems: [] };
  const noted = (note: string | undefined): { outcome: Outcome } => ({ outcome: { ...unchanged, note } });
  const notCompared = (message: string): { outcome: Outcome } => ({
    outcome: { ...unchanged, unreachable: { reason: 'NotCompared', message } },
  });
  if (!isSample && !renderers.after.workspace.fleet.clusters.get(scene.cluster))
    return noted('the Cluster is no longer in the files');
  const pin = after?.binding?.spec.revision;
  if (pin) return noted(`it is pinned to revision ${pin}`);
  const reach = isSample && before && after ? reachNote(before.set, after.set) : undefined;
  const inputs = before && after && (await renderers.before.inputsOf(before));
  if (inputs && after && inputs === (await renderers.after.inputsOf(after))) return noted(reach);

  const [old, current] = await Promise.all([sideOf(renderers.before, before), sideOf(renderers.after, after)]);
  if (current && isProblem(current)) {
    if (lacksInput(current, isSample)) return notCompared(current.message);
    return { outcome: { ...unchanged, problems: [current] } };
  }
  if (old && isProblem(old)) {
    if (!current) return notCompared(`In the base: ${old.message}`);
    const asNew = `every object is shown as new, since the base cannot be rendered: ${old.message}`;
    return { ...noted(asNew), transition: { after: current } };
  }
  // A cluster that stops matching is treated by the policy that the set has after the change.
  const { deletionPolicy } = (renderers.after.workspace.fleet.sets.get(set.metadata) ?? set).spec;
  const leaving = old && { ...old, set: { ...old.set, spec: { ...old.set.spec, deletionPolicy } } };
  return { ...noted(reach), transition: { before: leaving, after: current } };
}

function isOf({ metadata }: ResourceSet, { set }: Placement): boolean {
  return keyOf(set.metadata) === keyOf(metadata);
}

async function sideOf(
  renderer: OfflineRenderer,
  placement: Placement | undefined,
): Promise<Side | Problem | undefined> {
  if (!placement) return undefined;
  const render = await renderer.render(placement);
  return isProblem(render) ? render : { ...placement, workspace: renderer.workspace, render };
}

function movesObjects({ before, after }: Transition): boolean {
  const keysOf = (side: Side | undefined): string[] => (side?.render.objects ?? []).map(objectKey).sort();
  return !sameJson(keysOf(before), keysOf(after));
}

/** The other sets on the cluster, each as the head renders it. One that cannot be rendered is left out. */
async function bystandersOf(changing: Transition[], scene: Scene, renderers: Renderers): Promise<Transition[]> {
  const sets = changing.flatMap(({ before, after }) => (after ?? before)?.set ?? []);
  const others = scene.after.filter((placement) => !sets.some((set) => isOf(set, placement)));
  const sides = await Promise.all(others.map((placement) => sideOf(renderers.after, placement)));
  return sides.flatMap((side) => (side && !isProblem(side) ? { before: side, after: side } : []));
}

/** Whether the files lack something that the management cluster may well have. */
function lacksInput(problem: Problem, isSample: boolean): boolean {
  return (
    severityOf(problem) === 'warning' || (isSample && problem.missing !== undefined && !isTrueBeyondSample(problem))
  );
}

function reachNote({ spec: before }: ResourceSet, { spec: after }: ResourceSet): string | undefined {
  if (sameJson([before.clusterSelector, before.namespaceSelector], [after.clusterSelector, after.namespaceSelector]))
    return undefined;
  const fate = after.deletionPolicy === 'Delete' ? 'it is uninstalled from' : 'its objects stay on';
  return `its selectors change, and ${fate} each cluster that stops matching. Add the Clusters with -f to see which`;
}

/** The spec without the fields whose content reaches objects. The objects' diff shows that, with secrets hidden. */
function settingsOf({ spec }: ResourceSet): Json {
  const resources = spec.resources.map((entry) => ({ ...entry, valuesTemplate: undefined, substitute: undefined }));
  return parseExactJson(canonicalJson({ ...spec, resources, values: undefined, patches: undefined }));
}

/** Of several objects with one name, the last is kept. */
function distinct<T extends ResourceSet | Cluster>(objects: T[]): T[] {
  return [...new Map(objects.map((object) => [keyOf(object.metadata), object])).values()];
}

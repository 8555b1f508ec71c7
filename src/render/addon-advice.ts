// What users should know of a set's add-ons on one cluster: unmet prerequisites, and a version that is a minor behind. It
// is worked out apart from the render, since ApplyOnce renders nothing once it has applied. It never stops an install.
import { LRUCache } from 'lru-cache';
import type { Prerequisite } from '../api/addon.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, sameEntry, type EntryId } from '../api/set.js';
import type { Verdict } from '../health/cel/checks.js';
import type { Asker, CelPool } from '../health/cel/pool.js';
import { digestOf, type JsonObject } from '../lib/json.js';
import type { AddonVersion, Rendered } from '../manifests/job.js';
import {
  lateInput,
  mergeValues,
  NeedsInput,
  templateContext,
  type ClusterInputs,
  type LateInput,
} from '../manifests/template/context.js';
import type { Revision } from '../revisions/revision.js';
import { howToSkip, isSkipped, prerequisitesFor } from '../sources/catalog/requirements.js';
import { describeMinorBehind, isMinorBehind } from '../sources/catalog/versions.js';

export type Advice = Pick<Rendered, 'notes' | 'unmetPrerequisites'>;

/** An entry, and the version of it that the cluster gets or has. */
export interface AddonInUse {
  entry: EntryId;
  addon: AddonVersion;
}

/** One cluster's inputs, which are read only as far as the advice needs them. */
export interface AdviceInputs {
  asker: Asker;
  inputs: ClusterInputs;
  /** Adds a late input to `inputs`. */
  provide(input: LateInput): Promise<Problem | undefined>;
  /** The values over the entry's defaults, lowest first. */
  readValues(entry: EntryId): Promise<{ values: JsonObject[]; hasSecrets: boolean }>;
}

type Outcome = { state: 'met' } | { state: 'unmet' } | { state: 'unknown'; why: string };

/** Every sentence of the advice, the more urgent first. */
export function listAdvice({ unmetPrerequisites = [], notes = [] }: Advice): string[] {
  return [...unmetPrerequisites, ...notes];
}

/** The revision's add-ons, each at the version that the first of `known` has for its entry. */
export function findAddonsInUse(sources: Revision['sources'], known: Rendered['entries']): AddonInUse[] {
  const inUse: AddonInUse[] = [];
  for (const source of sources) {
    if (!('versions' in source)) continue;
    const installed = known.find((entry) => sameEntry(entry, source.entry))?.version;
    const addon = source.versions.find(({ version }) => version === installed);
    if (addon) inUse.push({ entry: source.entry, addon });
  }
  return inUse;
}

export class AddonAdvisor {
  /** By a digest of a rule and its variables. So a fleet at rest lets the process that evaluates CEL end. */
  private readonly verdicts = new LRUCache<string, Verdict>({ max: 20_000 });

  constructor(private readonly cel: Pick<CelPool, 'evaluate'>) {}

  /** A list with no items is left out. */
  async advise(addons: readonly AddonInUse[], cluster: AdviceInputs): Promise<Advice> {
    const notes: string[] = [];
    const unmet: string[] = [];
    for (const inUse of addons) {
      const subject = describeEntry(inUse.entry);
      const behind = await noteIfBehind(inUse.addon, cluster);
      if (behind) notes.push(`${subject}: ${behind}`);
      for (const prerequisite of prerequisitesFor(inUse.addon, cluster.inputs.cluster)) {
        const { name, message } = prerequisite;
        const outcome = await this.check(prerequisite, inUse, cluster);
        if (outcome.state === 'unmet') unmet.push(`${subject}: ${message}. If that is dealt with, ${howToSkip(name)}`);
        if (outcome.state === 'unknown')
          notes.push(`${subject}: its prerequisite ${name} is not checked: ${outcome.why}`);
      }
    }
    return { ...(notes.length > 0 && { notes }), ...(unmet.length > 0 && { unmetPrerequisites: unmet }) };
  }

  private async check({ name, rule }: Prerequisite, inUse: AddonInUse, cluster: AdviceInputs): Promise<Outcome> {
    const { values: given, hasSecrets } = await cluster.readValues(inUse.entry);
    const values = mergeValues([inUse.addon.values, ...given]);
    if (isSkipped(name, values)) return { state: 'met' };

    const context = templateContext(cluster.inputs, values, { name: inUse.entry.name, version: inUse.addon.version });
    const read = await withLateInputs(cluster, () => pickVariables(context, rule));
    if (isProblem(read)) return { state: 'unknown', why: read.message };

    const task = { check: { apiVersion: 'v1', current: rule }, object: read.value, sensitive: hasSecrets };
    const key = digestOf(task);
    const verdict = this.verdicts.get(key) ?? (await this.cel.evaluate(cluster.asker, task));
    if (isProblem(verdict)) return { state: 'unknown', why: verdict.message };
    this.verdicts.set(key, verdict);
    return toOutcome(verdict);
  }
}

function toOutcome(verdict: Verdict): Outcome {
  if (verdict.state === 'true') return { state: 'met' };
  if (verdict.state !== 'error' && verdict.state !== 'invalid') return { state: 'unmet' };
  return { state: 'unknown', why: verdict.error ?? 'its error is hidden, since it may hold a secret value' };
}

async function noteIfBehind(addon: AddonVersion, cluster: AdviceInputs): Promise<string | undefined> {
  if (!addon.allowNextMinor) return undefined;
  const running = await withLateInputs(cluster, () => lateInput(cluster.inputs, 'kubernetesVersion'));
  return !isProblem(running) && isMinorBehind(addon, running.value)
    ? describeMinorBehind(addon, running.value)
    : undefined;
}

/** Runs `read` again and again, each time with one more of the inputs that it asked for. */
async function withLateInputs<T>(cluster: AdviceInputs, read: () => T): Promise<{ value: T } | Problem> {
  for (;;) {
    try {
      return { value: read() };
    } catch (error) {
      if (!(error instanceof NeedsInput)) throw error;
      const problem = await cluster.provide(error.input);
      if (problem) return problem;
    }
  }
}

/** The parts of a template's context that the rule names. The others may cost a read and a watch. */
function pickVariables(context: object, rule: string): JsonObject {
  const words = new Set(rule.match(/\w+/g));
  const pick = (from: object): JsonObject => {
    const named = Object.keys(from).filter((key) => words.has(key));
    const entries = named.map((key) => [key, (from as JsonObject)[key]] as const);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as JsonObject;
  };
  const variables = pick(context);
  return variables.cluster ? { ...variables, cluster: pick(variables.cluster as JsonObject) } : variables;
}

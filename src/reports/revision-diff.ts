// What differs between two stored revisions of a set. It compares their inputs, so it needs no cluster and renders nothing.
import { structuredPatch } from 'diff';
import semver from 'semver';
import { isProblem } from '../api/reasons.js';
import type { RolloutState } from '../api/rollout-state.js';
import {
  describeEntry,
  describeValuesSource,
  entriesOf,
  sameEntry,
  type EntryId,
  type ResourceSet,
} from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError, ignoring } from '../kube/errors.js';
import { exactJson, parseExactJson, valueAt, type Json } from '../lib/json.js';
import type { AddonVersion, Content, SourceFile } from '../manifests/job.js';
import { HIDDEN, hideValues } from '../manifests/redact.js';
import { revisedFields, type Revision } from '../revisions/revision.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { readRollout, type StoredRollout } from '../rollout/store.js';
import { findRevision } from '../rollout/transitions.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { ValuesLayer } from '../sources/data/data-objects.js';
import { linesOf, type Mask } from '../workspace/masks.js';
import { fieldChanges, type FieldChange } from './field-changes.js';

/** One input that differs. */
export interface PartChange {
  /** `spec`, an entry such as `Addon cilium`, or an item of `valuesFrom`. */
  part: string;
  action: 'added' | 'changed' | 'removed';
  /** `path` is a field or a file. A line starts with `-` or `+`, or in a file also with a space or `@@`. */
  fields: FieldChange[];
}

export interface RevisionDiff {
  from: { revision: string; number: number };
  to: { revision: string; number: number };
  changes: PartChange[];
}

const SHOWN: Mask = { shows: () => true, key: (key) => key };
const KEYS_ONLY: Mask = { ...SHOWN, shows: () => false };
const HAS_SECRET = /\bkind["']?\s*:\s*["']?Secret(List)?\b|^\s*["']?stringData["']?\s*:/m;
const DIFF_OPTIONS = { context: 2, timeout: 2000 };

/** The stored state of a set's rollout. Throws if there is none. */
export async function requireRollout(
  client: KubeClient,
  set: ResourceSet,
): Promise<StoredRollout & { state: RolloutState }> {
  const { name } = set.metadata;
  if (!set.spec.rollout) throw new Error(`the set ${name} has no spec.rollout, so it keeps no revisions`);
  const stored = await readRollout(client, set).catch(ignoring(403));
  if (!stored) {
    const message = `the revisions of ${name} are in Secrets of namespace ${set.metadata.namespace}, which you may not read. "outfitter rollout status ${name}" needs no such right`;
    throw new ApiError(403, { message });
  }
  if (isProblem(stored)) throw new Error(stored.message);
  if (!stored.state) throw new Error(`the set ${name} has no revision yet. "outfitter status ${name}" says why`);
  return { ...stored, state: stored.state };
}

/** `from` and `to` are numbers or ids. `to` defaults to the newest revision, and `from` to the one before `to`. */
export async function diffStoredRevisions(
  client: KubeClient,
  set: ResourceSet,
  wanted: { from?: string; to?: string } = {},
): Promise<RevisionDiff> {
  const { name } = set.metadata;
  const { state } = await requireRollout(client, set);
  const indexOf = (asked: string): number => {
    const index = state.history.findIndex(({ revision }) => revision === findRevision(state, asked));
    if (index !== -1) return index;
    const known = state.history.map(({ number }) => number).join(', ');
    throw new Error(`revision ${asked} is not in the history of ${name}, which has ${known}`);
  };
  const last = indexOf(wanted.to ?? state.observed);
  const [from, to] = [state.history[wanted.from === undefined ? last - 1 : indexOf(wanted.from)], state.history[last]];
  if (!from || !to) throw new Error(`the history of ${name} has no revision before ${to?.number} to compare it with`);
  if (from === to) throw new Error(`revision ${to.number} would be compared with itself. Give both FROM and TO`);
  const store = new RevisionStore(client);
  const load = async (id: string): Promise<Revision> => {
    const loaded = await store.load(set, id, UNTRACKED);
    if (isProblem(loaded)) throw new Error(loaded.message);
    return loaded;
  };
  return {
    from: { revision: from.revision, number: from.number },
    to: { revision: to.revision, number: to.number },
    changes: diffRevisions(...(await Promise.all([load(from.revision), load(to.revision)]))),
  };
}

/** Hides what is read from a Secret, and every document that holds a Secret. */
export function diffRevisions(before: Revision, after: Revision): PartChange[] {
  const specOf = ({ spec }: Revision): Json | undefined => asJson({ ...revisedFields(spec), resources: undefined });
  const orderOf = ({ spec }: Revision, other: Revision): string[] =>
    entriesOf(spec).flatMap((entry) => (entryIn(other, entry) ? describeEntry(entry) : []));
  const specFields = [
    ...fieldChanges(specOf(before), specOf(after), withoutPatchedSecrets([before, after])),
    ...fieldChanges(orderOf(before, after), orderOf(after, before), SHOWN, 'order of resources'),
  ];
  const entries = entriesOf({ ...after.spec, resources: [...after.spec.resources, ...before.spec.resources] });
  const [oldLayers, newLayers] = [layersOf(before), layersOf(after)];
  const secrets = [...oldLayers.values(), ...newLayers.values()].flatMap((layer) => layer.secrets);
  const parts: PartChange[] = [
    { part: 'spec', action: 'changed', fields: specFields },
    ...entries.map((entry) => {
      const [old, current] = [entryIn(before, entry), entryIn(after, entry)];
      const fields = [
        ...fieldChanges(old, current, SHOWN),
        ...sourceChanges(contentsOf(before, entry), contentsOf(after, entry), entry.kind === 'Secret'),
      ];
      return { part: describeEntry(entry), action: actionOf(old, current), fields };
    }),
    ...[...new Set([...newLayers.keys(), ...oldLayers.keys()])].map((part) => {
      const [old, current] = [oldLayers.get(part), newLayers.get(part)];
      const mask = old?.secrets.length || current?.secrets.length ? KEYS_ONLY : SHOWN;
      return {
        part,
        action: actionOf(old, current),
        fields: fieldChanges(old?.values ?? {}, current?.values ?? {}, mask),
      };
    }),
  ];
  const hidden = ({ path, lines }: FieldChange): FieldChange => ({
    path,
    lines: lines.map((line) => (line.startsWith('@@') ? line : line.slice(0, 2) + hideValues(line.slice(2), secrets))),
  });
  return parts.flatMap((one) => (one.fields.length > 0 ? { ...one, fields: one.fields.map(hidden) } : []));
}

/** Hides what a patch puts into a Secret. A patch that names no kind may match one. */
function withoutPatchedSecrets(revisions: Revision[]): Mask {
  const patches = revisions.flatMap(({ spec }) => spec.patches ?? []);
  const contents = patches
    .filter(({ target }) => (target.kind ?? 'Secret') === 'Secret')
    .flatMap(({ merge, operations = [] }) => [
      valueAt(merge, 'data'),
      valueAt(merge, 'stringData'),
      ...operations.filter(({ path }) => /^(\/(data|stringData)(\/|$)|$)/.test(path)).map(({ value }) => value as Json),
    ]);
  const hidden = new Set(contents.flatMap((content) => linesOf(content ?? null)));
  return { ...SHOWN, shows: (line) => !hidden.has(line) };
}

function actionOf(before: unknown, after: unknown): PartChange['action'] {
  return before === undefined ? 'added' : after === undefined ? 'removed' : 'changed';
}

function asJson(value: object | undefined): Json | undefined {
  return value && parseExactJson(exactJson(value));
}

function entryIn({ spec }: Revision, entry: EntryId): Json | undefined {
  const found = spec.resources.find((one) => sameEntry(one, entry));
  return asJson(found && { ...found, chart: found.chart && { ...found.chart, interval: undefined } });
}

/** The items of `valuesFrom` that all clusters share. */
function layersOf({ spec, layers }: Revision): Map<string, ValuesLayer> {
  return new Map(
    (spec.valuesFrom ?? []).flatMap((source, index) => {
      const layer = layers[index];
      return layer && !isProblem(layer) ? [[describeValuesSource(source), layer]] : [];
    }),
  );
}

type Version = Content & Partial<AddonVersion>;

/** An add-on's versions, newest first, or the one content of any other entry. */
function contentsOf({ sources }: Revision, entry: EntryId): Version[] {
  const source = sources.find((one) => sameEntry(one.entry, entry));
  if (!source || isProblem(source)) return [];
  return 'versions' in source ? [...source.versions].sort((a, b) => semver.rcompare(a.version, b.version)) : [source];
}

/** A version that is new is compared with the newest one from before, which is what a cluster would leave for it. */
function sourceChanges(before: Version[], after: Version[], isSecret: boolean): FieldChange[] {
  const numbersOf = (all: Version[]): string => all.flatMap(({ version }) => version ?? []).join('\n');
  const isNew = ({ version }: Version): boolean => !before.some((old) => old.version === version);
  const newest = after.find(isNew);
  const compared = after.flatMap((current) => {
    if (isNew(current) && current !== newest) return [];
    const old = before.find(({ version }) => version === current.version) ?? before[0];
    const label = [...new Set([old?.version, current.version])].filter(Boolean).join(' -> ');
    return contentChanges(old, current, isSecret).map(({ path, lines }) => ({
      path: [label, path].filter(Boolean).join(', '),
      lines,
    }));
  });
  const versions = fieldChanges(numbersOf(before) || undefined, numbersOf(after) || undefined, SHOWN, 'versions');
  return [...versions, ...compared];
}

function contentChanges(before: Version | undefined, after: Version, isSecret: boolean): FieldChange[] {
  // A HelmChart's other settings, and a Directory's variables, are fields of its entry.
  const settingsOf = (content: Version | undefined): Json | undefined => {
    const { version, kubernetes, values, valuesSchema, ignoreFields, substitute, chart } = content ?? {};
    const ofAddon = { kubernetes, values, valuesSchema, ignoreFields, substitute };
    const archive = chart && { version: chart.ref.version, digest: chart.digest };
    return asJson(version ? { ...ofAddon, chart: chart && { ...chart, values: undefined } } : { archive });
  };
  const [old, current] = [textsOf(before), textsOf(after)];
  const files = [...new Set([...current.keys(), ...old.keys()])].flatMap((path) => {
    const [a = '', b = ''] = [old.get(path), current.get(path)];
    if (a === b) return [];
    const whole = [...(a ? [`- ${HIDDEN}`] : []), ...(b ? [`+ ${HIDDEN}`] : [])];
    return { path, lines: isSecret ? whole : hunksOf(a, b) };
  });
  return [...fieldChanges(settingsOf(before), settingsOf(after), SHOWN), ...files];
}

/** By the file's place without its entry and version, such as `key all.yaml`. */
function textsOf(content: Version | undefined): Map<string, string> {
  const values = content?.version ? content.chart?.values : undefined;
  const files: SourceFile[] = [...(content?.files ?? []), ...(values ? [values] : [])];
  const texts = new Map<string, string>();
  for (const { place, text } of files) {
    const path = place.replace(/^[^,]*, /, '');
    texts.set(path, texts.has(path) ? `${texts.get(path)}\n---\n${text}` : text);
  }
  return texts;
}

function hunksOf(before: string, after: string): string[] {
  const patch = structuredPatch('', '', before, after, '', '', DIFF_OPTIONS);
  if (!patch) return ['@@ too many changes to show @@'];
  const [old, current] = [publicLinesOf(before), publicLinesOf(after)];
  return patch.hunks.flatMap(({ oldStart, newStart, lines }) => {
    let [left, right] = [oldStart - 1, newStart - 1];
    const shown = lines.flatMap((line) => {
      if (line.startsWith('-')) return `- ${old[left++]}`;
      if (line.startsWith('+')) return `+ ${current[right++]}`;
      if (!line.startsWith(' ')) return [];
      const [a, b] = [old[left++], current[right++]];
      return `  ${a === b ? a : HIDDEN}`;
    });
    return [`@@ line ${newStart} @@`, ...shown];
  });
}

/** A template cannot be parsed, so a document that may hold a Secret is hidden whole, but for its outline. */
function publicLinesOf(text: string): string[] {
  const isOutline = (line: string): boolean => /^(---|apiVersion: v1|kind: Secret|\w+:)?\s*$/.test(line);
  return text.split(/\n(?=---(?:\s|$))/).flatMap((document) => {
    const lines = document.split('\n');
    return HAS_SECRET.test(document) ? lines.map((line) => (isOutline(line) ? line : HIDDEN)) : lines;
  });
}

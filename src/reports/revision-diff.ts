// What differs between two stored revisions of a set. Only their inputs are compared, so no workload cluster is needed
// and nothing is rendered.
import { structuredPatch } from 'diff';
import semver from 'semver';
import { describeValueFile, type Layer } from '../api/layers.js';
import { isProblem } from '../api/reasons.js';
import { findBase, type RevisionRecord, type RolloutState } from '../api/rollout-state.js';
import {
  describeEntry,
  describeValuesSource,
  entriesOf,
  sameEntry,
  type EntryId,
  type ResourceSet,
} from '../api/set.js';
import { chooseVariant } from '../api/variants.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError, ignoring } from '../kube/errors.js';
import { exactJson, parseExactJson, valueAt, type Json } from '../lib/json.js';
import type { AddonVersion, Content, SourceFile } from '../manifests/job.js';
import { HIDDEN, hideValues } from '../manifests/redact.js';
import { valueFilesByName } from '../revisions/changes.js';
import { revisedFields } from '../revisions/digests.js';
import type { Revision } from '../revisions/revision.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { readRollout, type StoredRollout } from '../rollout/store.js';
import { findRevision } from '../rollout/transitions.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { ReadValues } from '../sources/data/data-objects.js';
import { valueLines, type Mask } from '../workspace/masks.js';
import { diffFields, type FieldChange } from './field-changes.js';

/** One input that differs. */
export interface PartChange {
  /** `spec`, an entry such as `Addon cilium`, a layer, a value file, or an item of `valuesFrom`. */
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

/** What a source gives an entry: one version of an add-on, or the whole content of any other entry. */
type EntryContent = Content & Partial<AddonVersion>;

const SHOWN: Mask = { shows: () => true, key: (key) => key };
const KEYS_ONLY: Mask = { ...SHOWN, shows: () => false };
const HAS_SECRET = /\bkind["']?\s*:\s*["']?Secret(List)?\b|^\s*["']?stringData["']?\s*:/m;
/** A patch operation's path that is the whole object, or lies in a Secret's data. */
const SECRET_DATA_PATH = /^(\/(data|stringData)(\/|$)|$)/;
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

/** `from` and `to` are numbers or ids. `to` defaults to the newest revision, and `from` to the last good one before `to`. */
export async function diffStoredRevisions(
  client: KubeClient,
  set: ResourceSet,
  wanted: { from?: string; to?: string } = {},
): Promise<RevisionDiff> {
  const { state } = await requireRollout(client, set);
  const { from, to } = pickRevisions(set.metadata.name, state, wanted);
  const store = new RevisionStore(client);
  const load = async (id: string): Promise<Revision> => {
    const loaded = await store.load(set, id, UNTRACKED);
    if (isProblem(loaded)) throw new Error(loaded.message);
    return loaded;
  };
  const [before, after] = await Promise.all([load(from.revision), load(to.revision)]);
  return {
    from: { revision: from.revision, number: from.number },
    to: { revision: to.revision, number: to.number },
    changes: diffRevisions(before, after),
  };
}

function pickRevisions(
  setName: string,
  state: RolloutState,
  wanted: { from?: string; to?: string },
): { from: RevisionRecord; to: RevisionRecord } {
  const { history } = state;
  const find = (numberOrId: string): RevisionRecord => {
    const record = history.find(({ revision }) => revision === findRevision(state, numberOrId));
    if (record) return record;
    const known = history.map(({ number }) => number).join(', ');
    throw new Error(
      `revision ${numberOrId} is not in the history of ${setName}, whose revisions have the numbers ${known}`,
    );
  };
  const to = find(wanted.to ?? state.observed);
  const from = wanted.from === undefined ? findBase(history, to) : find(wanted.from);
  if (!from) throw new Error(`the history of ${setName} has no revision before ${to.number} to compare it with`);
  if (from === to) throw new Error(`revision ${to.number} would be compared with itself. Give both FROM and TO`);
  return { from, to };
}

/** The inputs that differ. The result hides what is read from a Secret, and every document that contains a Secret. */
export function diffRevisions(before: Revision, after: Revision): PartChange[] {
  const oldShared = listSharedValues(before);
  const newShared = listSharedValues(after);
  const secrets = [...oldShared.values(), ...newShared.values()].flatMap((read) => read.secrets);
  const parts = [
    diffSpec(before, after),
    ...diffEntries(before, after),
    ...diffLayers(before, after),
    ...diffValueFiles(before, after),
    ...diffSharedValues(oldShared, newShared),
  ];
  return parts
    .filter(({ fields }) => fields.length > 0)
    .map((part) => ({ ...part, fields: part.fields.map((field) => hideSecrets(field, secrets)) }));
}

function hideSecrets({ path, lines }: FieldChange, secrets: string[]): FieldChange {
  const hideInLine = (line: string): string => {
    if (line.startsWith('@@')) return line;
    const sign = line.slice(0, 2);
    return sign + hideValues(line.slice(2), secrets);
  };
  return { path, lines: lines.map(hideInLine) };
}

/** Compares the spec without its entries, and the order of the entries that both revisions have. */
function diffSpec(before: Revision, after: Revision): PartChange {
  const withoutEntries = ({ spec }: Revision): Json | undefined =>
    asJson({ ...revisedFields(spec), resources: undefined, layers: undefined });
  const sharedLayers = ({ spec }: Revision, other: Revision): string[] =>
    (spec.layers ?? []).map(({ name }) => name).filter((name) => findLayer(other, name));
  const mirrors = (revision: Revision): string[] => (revision.mirrors ?? []).map(({ from, to }) => `${from}=${to}`);
  const sharedEntries = ({ spec }: Revision, other: Revision): string[] =>
    entriesOf(spec)
      .filter((entry) => entrySettings(other, entry))
      .map((entry) => describeEntry(entry));
  const fields = [
    ...diffFields(withoutEntries(before), withoutEntries(after), maskPatchedSecrets([before, after])),
    ...diffFields(sharedEntries(before, after), sharedEntries(after, before), SHOWN, 'order of resources'),
    ...diffFields(sharedLayers(before, after), sharedLayers(after, before), SHOWN, 'order of layers'),
    ...diffFields(mirrors(before), mirrors(after), SHOWN, "the controller's mirrors"),
  ];
  return { part: 'spec', action: 'changed', fields };
}

function diffEntries(before: Revision, after: Revision): PartChange[] {
  const entries = entriesOf({ ...after.spec, resources: [...after.spec.resources, ...before.spec.resources] });
  return entries.map((entry) => {
    const oldSettings = entrySettings(before, entry);
    const newSettings = entrySettings(after, entry);
    const fields = [
      ...diffFields(oldSettings, newSettings, SHOWN),
      ...diffSource(entryContents(before, entry), entryContents(after, entry), entry.kind === 'Secret'),
    ];
    return { part: describeEntry(entry), action: actionBetween(oldSettings, newSettings), fields };
  });
}

/** Each layer's own fields, and the content of each entry that it gives another version or path. */
function diffLayers(before: Revision, after: Revision): PartChange[] {
  const names = new Set([after, before].flatMap(({ spec }) => spec.layers ?? []).map(({ name }) => name));
  return [...names].map((name) => {
    const oldLayer = findLayer(before, name);
    const newLayer = findLayer(after, name);
    const variantIn = ({ spec }: Revision, layer: Layer | undefined, id: EntryId): string | undefined => {
      const entry = spec.resources.find((candidate) => sameEntry(candidate, id));
      return entry && chooseVariant(entry, layer ? [layer] : []).variant;
    };
    const contents = entriesOf(after.spec).flatMap((entry) => {
      const oldVariant = variantIn(before, oldLayer, entry);
      const newVariant = variantIn(after, newLayer, entry);
      if ((oldVariant ?? newVariant) === undefined) return [];
      const fields = diffSource(
        entryContents(before, entry, oldVariant),
        entryContents(after, entry, newVariant),
        false,
      );
      return fields.map(({ path, lines }) => ({ path: `${describeEntry(entry)}, ${path}`, lines }));
    });
    const own = diffFields(
      oldLayer && asJson(oldLayer),
      newLayer && asJson(newLayer),
      maskPatchedSecrets([before, after]),
    );
    return { part: `layer ${name}`, action: actionBetween(oldLayer, newLayer), fields: [...own, ...contents] };
  });
}

function findLayer({ spec }: Revision, name: string): Layer | undefined {
  return spec.layers?.find((layer) => layer.name === name);
}

function diffValueFiles(before: Revision, after: Revision): PartChange[] {
  const oldFiles = valueFilesByName(before);
  const newFiles = valueFilesByName(after);
  const encrypted = new Set(
    [...before.valueFiles, ...after.valueFiles]
      .flatMap((found) => (isProblem(found) ? [] : [...found.secrets.keys()]))
      .map((path) => describeValueFile({ path })),
  );
  return [...new Set([...newFiles.keys(), ...oldFiles.keys()])].map((part) => {
    const oldValues = oldFiles.get(part);
    const newValues = newFiles.get(part);
    return {
      part,
      action: actionBetween(oldValues, newValues),
      fields: diffFields(oldValues ?? {}, newValues ?? {}, encrypted.has(part) ? KEYS_ONLY : SHOWN),
    };
  });
}

function diffSharedValues(before: Map<string, ReadValues>, after: Map<string, ReadValues>): PartChange[] {
  return [...new Set([...after.keys(), ...before.keys()])].map((part) => {
    const old = before.get(part);
    const current = after.get(part);
    const hasSecrets = [old, current].some((read) => read && read.secrets.length > 0);
    const fields = diffFields(old?.values ?? {}, current?.values ?? {}, hasSecrets ? KEYS_ONLY : SHOWN);
    return { part, action: actionBetween(old, current), fields };
  });
}

/** Hides what a patch puts into a Secret. A patch that names no kind may match a Secret too. */
function maskPatchedSecrets(revisions: Revision[]): Mask {
  const patches = revisions
    .flatMap(({ spec }) => [spec, ...(spec.layers ?? [])])
    .flatMap((owner) => owner.patches ?? []);
  const contents = patches
    .filter(({ target }) => (target.kind ?? 'Secret') === 'Secret')
    .flatMap(({ merge, operations = [] }) => [
      valueAt(merge, 'data'),
      valueAt(merge, 'stringData'),
      ...operations.filter(({ path }) => SECRET_DATA_PATH.test(path)).map(({ value }) => value as Json),
    ]);
  const hidden = new Set(contents.flatMap((content) => valueLines(content ?? null)));
  return { ...SHOWN, shows: (line) => !hidden.has(line) };
}

function actionBetween(before: unknown, after: unknown): PartChange['action'] {
  if (before === undefined) return 'added';
  return after === undefined ? 'removed' : 'changed';
}

function asJson(value: object): Json {
  return parseExactJson(exactJson(value));
}

/** The entry as the revision's spec has it, without a chart's `interval`. Undefined if the revision lacks the entry. */
function entrySettings({ spec }: Revision, entry: EntryId): Json | undefined {
  const resource = spec.resources.find((candidate) => sameEntry(candidate, entry));
  if (!resource) return undefined;
  return asJson({ ...resource, chart: resource.chart && { ...resource.chart, interval: undefined } });
}

/** The items of `valuesFrom` that all clusters share, by their description. */
function listSharedValues({ spec, valuesFrom }: Revision): Map<string, ReadValues> {
  const shared = new Map<string, ReadValues>();
  for (const [index, source] of (spec.valuesFrom ?? []).entries()) {
    const read = valuesFrom[index];
    if (read && !isProblem(read)) shared.set(describeValuesSource(source), read);
  }
  return shared;
}

/** An add-on's versions, newest first, or the one content of any other entry. */
function entryContents({ sources }: Revision, entry: EntryId, variant?: string): EntryContent[] {
  const source = sources.find((candidate) => sameEntry(candidate.entry, entry) && candidate.variant === variant);
  if (!source || isProblem(source)) return [];
  return 'versions' in source ? [...source.versions].sort((a, b) => semver.rcompare(a.version, b.version)) : [source];
}

/**
 * Compares each version of an add-on with itself. Of the versions that were added, only the newest is shown. It is
 * compared with the newest of the old versions, since that is the step which a cluster would take.
 */
function diffSource(before: EntryContent[], after: EntryContent[], isSecret: boolean): FieldChange[] {
  const isAdded = ({ version }: EntryContent): boolean => !before.some((old) => old.version === version);
  const newestAdded = after.find(isAdded);
  const compared = after.filter((content) => !isAdded(content) || content === newestAdded);
  const contentChanges = compared.flatMap((current) => {
    const old = before.find(({ version }) => version === current.version) ?? before[0];
    const label = [...new Set([old?.version, current.version])].filter(Boolean).join(' -> ');
    return diffContent(old, current, isSecret).map(({ path, lines }) => ({
      path: [label, path].filter(Boolean).join(', '),
      lines,
    }));
  });
  return [...diffFields(listVersions(before), listVersions(after), SHOWN, 'versions'), ...contentChanges];
}

/** The version numbers, one on each line. Undefined if there are none. */
function listVersions(contents: EntryContent[]): string | undefined {
  const versions = contents.map(({ version }) => version).filter((version) => version !== undefined);
  return versions.join('\n') || undefined;
}

function diffContent(before: EntryContent | undefined, after: EntryContent, isSecret: boolean): FieldChange[] {
  const changes = diffFields(contentSettings(before), contentSettings(after), SHOWN);
  const oldTexts = textsByPath(before);
  const newTexts = textsByPath(after);
  const decrypted = [...(before?.files ?? []), ...after.files].filter((file) => file.isSecret).map(pathOfFile);
  for (const path of new Set([...newTexts.keys(), ...oldTexts.keys()])) {
    const oldText = oldTexts.get(path) ?? '';
    const newText = newTexts.get(path) ?? '';
    if (oldText === newText) continue;
    changes.push({
      path,
      lines: isSecret || decrypted.includes(path) ? diffHiddenText(oldText, newText) : diffText(oldText, newText),
    });
  }
  return changes;
}

/**
 * What a content has beside its files. A HelmChart's other settings, and a Directory's variables, are fields of its
 * entry.
 */
function contentSettings(content: EntryContent | undefined): Json {
  const { version, kubernetes, values, valuesSchema, ignoreFields, substitute, chart } = content ?? {};
  const isAddon = Boolean(version);
  if (!isAddon) return asJson({ archive: chart && { version: chart.ref.version, digest: chart.digest } });
  const chartWithoutValues = chart && { ...chart, values: undefined };
  return asJson({ kubernetes, values, valuesSchema, ignoreFields, substitute, chart: chartWithoutValues });
}

/** A content's texts. The key is a file's place without its entry and version, such as `key all.yaml`. */
function textsByPath(content: EntryContent | undefined): Map<string, string> {
  const files: SourceFile[] = [...(content?.files ?? [])];
  if (content?.version && content.chart?.values) files.push(content.chart.values);
  const texts = new Map<string, string>();
  for (const file of files) {
    const { text } = file;
    const path = pathOfFile(file);
    texts.set(path, texts.has(path) ? `${texts.get(path)}\n---\n${text}` : text);
  }
  return texts;
}

function pathOfFile({ place }: SourceFile): string {
  return place.replace(/^[^,]*, /, '');
}

/** Shows only whether a text was added, replaced or removed. */
function diffHiddenText(before: string, after: string): string[] {
  const lines: string[] = [];
  if (before) lines.push(`- ${HIDDEN}`);
  if (after) lines.push(`+ ${HIDDEN}`);
  return lines;
}

/** A unified diff. The real texts are compared, and each line is then shown as `publicLines` has it. */
function diffText(before: string, after: string): string[] {
  const patch = structuredPatch('', '', before, after, '', '', DIFF_OPTIONS);
  if (!patch) return ['@@ too many changes to show @@'];
  const oldLines = publicLines(before);
  const newLines = publicLines(after);
  const shown: string[] = [];
  for (const { oldStart, newStart, lines } of patch.hunks) {
    shown.push(`@@ line ${newStart} @@`);
    let oldIndex = oldStart - 1;
    let newIndex = newStart - 1;
    for (const line of lines) {
      if (line.startsWith('-')) shown.push(`- ${oldLines[oldIndex++]}`);
      else if (line.startsWith('+')) shown.push(`+ ${newLines[newIndex++]}`);
      else if (line.startsWith(' ')) {
        // A context line that either side hides stays hidden.
        const oldLine = oldLines[oldIndex++];
        const newLine = newLines[newIndex++];
        shown.push(`  ${oldLine === newLine ? oldLine : HIDDEN}`);
      }
    }
  }
  return shown;
}

/** A template cannot be parsed, so every line of a document that may contain a Secret is hidden, except its outline. */
function publicLines(text: string): string[] {
  const isOutline = (line: string): boolean => /^(---|apiVersion: v1|kind: Secret|\w+:)?\s*$/.test(line);
  return text.split(/\n(?=---(?:\s|$))/).flatMap((document) => {
    const lines = document.split('\n');
    return HAS_SECRET.test(document) ? lines.map((line) => (isOutline(line) ? line : HIDDEN)) : lines;
  });
}

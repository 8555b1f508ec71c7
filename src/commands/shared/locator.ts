// Finds the file and the line that a problem comes from, so that `lint` and `render` can point at it.
import { join } from 'node:path';
import type { Binding } from '../../api/binding.js';
import { CATALOG_KIND } from '../../api/names.js';
import type { NamespacedName } from '../../api/object.js';
import type { Problem } from '../../api/reasons.js';
import { sameEntry, type ResourceSet } from '../../api/set.js';
import { valueAt } from '../../lib/json.js';
import type { Path } from '../../manifests/yaml/reader.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import type { CatalogFolder, LocatedMessage } from '../../workspace/findings.js';
import type { Proposal } from '../../workspace/proposal.js';
import type { Workspace } from '../../workspace/workspace.js';

/** Locates a problem of an add-on in its catalog's folder. Undefined if its origin is not a file. */
export function inCatalog(
  { folder }: Pick<CatalogFolder, 'folder'>,
  { origin, message, detail }: Problem,
): LocatedMessage | undefined {
  const { file, line = 1 } = origin ?? {};
  return file === undefined ? undefined : { file: join(folder, file), line, message: detail ?? message };
}

/** Locates a problem of a set in the user's files. Undefined if the object that has the problem is not in the files. */
export function locate(
  workspace: Workspace,
  set: ResourceSet,
  binding: Binding | undefined,
  problem: Problem,
): LocatedMessage | undefined {
  const { entry, source, file, field, valueFile } = problem.origin ?? {};
  const { proposal } = workspace.settings;
  const { namespace } = set.metadata;
  if (field && field.of !== 'entry') return inField(proposal, field.of === 'set' ? set : binding, problem);
  if (valueFile !== undefined) return inValueFile(workspace, set, valueFile, problem);

  const directorySource = entry && set.spec.resources.find((listed) => sameEntry(listed, entry))?.sourceRef;
  if (directorySource) {
    const root = workspace.checkouts.findRoot(namespace, directorySource);
    if (root !== undefined && file !== undefined) return inCatalog({ folder: root }, problem);
    return inSet(proposal, set, problem);
  }

  // One broken add-on fails its whole catalog, so the file may belong to an add-on that the set does not have.
  const ref = source ?? sourceRefsOf(set)[findEntryIndex(set, problem)];
  const inFile = ref && inSource(workspace, { ...ref, namespace }, problem);
  return inFile ?? inSet(proposal, set, problem);
}

export function indexOfLayer({ spec }: ResourceSet, layer: string): number {
  return spec.layers?.findIndex(({ name }) => name === layer) ?? 0;
}

function inField(
  proposal: Proposal,
  owner: ResourceSet | Binding | undefined,
  { origin, message }: Problem,
): LocatedMessage | undefined {
  const { field, layer } = origin ?? {};
  if (!owner || !field) return undefined;
  const inLayer = layer ? ['layers', indexOfLayer(owner as ResourceSet, layer)] : [];
  return proposal.locate(owner, ['spec', ...inLayer, field.name, field.index ?? 0], message);
}

function inValueFile(
  { checkouts, settings }: Workspace,
  set: ResourceSet,
  index: number,
  problem: Problem,
): LocatedMessage | undefined {
  const source = set.spec.valueFiles?.[index]?.sourceRef;
  const root = source && checkouts.findRoot(set.metadata.namespace, source);
  const inFile = root === undefined ? undefined : inCatalog({ folder: root }, problem);
  return inFile ?? settings.proposal.locate(set, ['spec', 'valueFiles', index], problem.message);
}

function sourceRefsOf({ spec }: ResourceSet): ({ kind: string; name: string } | undefined)[] {
  return spec.resources.map((entry) => SOURCE_KINDS[entry.kind].sourceRef(entry));
}

/** The index of the entry that has the problem, or -1. */
function findEntryIndex(set: ResourceSet, { origin }: Problem): number {
  const { entry, source, file } = origin ?? {};
  if (entry) return set.spec.resources.findIndex((listed) => sameEntry(listed, entry));
  if (!source || file) return -1;
  // A problem with a whole source is reported once, at the first entry that uses the source.
  return sourceRefsOf(set).findIndex((ref) => ref && sameEntry(ref, source));
}

/** Points at a line of an entry's field, or else at the entry, or else at the set. */
function inSet(proposal: Proposal, set: ResourceSet, problem: Problem): LocatedMessage | undefined {
  const { field, line } = problem.origin ?? {};
  const at = (...path: Path): LocatedMessage | undefined => proposal.locate(set, path, problem.message);
  const index = findEntryIndex(set, problem);
  if (index === -1) return at();
  if (!field || line === undefined) return at('spec', 'resources', index);
  const start = at('spec', 'resources', index, field.name);
  return start && { ...start, line: start.line + line - 1 };
}

function inSource(
  workspace: Workspace,
  ref: NamespacedName & { kind: string },
  problem: Problem,
): LocatedMessage | undefined {
  if (ref.kind === CATALOG_KIND.kind) {
    const folder = workspace.catalogs.findFolder(ref);
    return folder && inCatalog(folder, problem);
  }
  const { file: key, line = 1 } = problem.origin ?? {};
  const written = workspace.settings.proposal.fileObjectOf('', ref.kind, ref);
  if (!written || key === undefined) return undefined;
  const field = ref.kind === 'Secret' ? 'stringData' : 'data';
  // Base64 has no lines to count.
  const isPlain = valueAt(written.object, field, key) !== undefined;
  const inFile = isPlain ? written.lineOf(field, key) + line - 1 : written.lineOf('data', key);
  return { file: written.file, line: inFile, message: problem.message };
}

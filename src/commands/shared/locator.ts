import { join } from 'node:path';
import type { Binding } from '../../api/binding.js';
import { CATALOG_KIND } from '../../api/names.js';
import type { KubeObject, NamespacedName } from '../../api/object.js';
import type { Problem } from '../../api/reasons.js';
import { sameEntry, type ResourceSet } from '../../api/set.js';
import { valueAt } from '../../lib/json.js';
import type { Path } from '../../manifests/yaml/reader.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import type { CatalogFolder, Located } from '../../workspace/findings.js';
import type { Workspace } from '../../workspace/workspace.js';

/** Locates a problem of an add-on in its catalog's folder. Undefined if its origin is not a file. */
export function inCatalog(
  { folder }: Pick<CatalogFolder, 'folder'>,
  { origin, message, detail }: Problem,
): Located | undefined {
  const { file, line = 1 } = origin ?? {};
  return file === undefined ? undefined : { file: join(folder, file), line, message: detail ?? message };
}

/** Locates a problem of a set in the user's files. Undefined if the object that has the problem is not in the files. */
export function locate(
  workspace: Workspace,
  set: ResourceSet,
  binding: Binding | undefined,
  problem: Problem,
): Located | undefined {
  const { entry, source, file, field, line } = problem.origin ?? {};
  const at = (object: KubeObject | undefined, ...path: Path): Located | undefined =>
    object && workspace.settings.proposal.locate(object, path, problem.message);
  if (field && field.of !== 'entry')
    return at(field.of === 'set' ? set : binding, 'spec', field.name, field.index ?? 0);
  const { sourceRef } = set.spec.resources.find((one) => entry && sameEntry(one, entry)) ?? {};
  const root = sourceRef && workspace.checkouts.rootOf(set.metadata.namespace, sourceRef);
  if (root !== undefined && file !== undefined) return inCatalog({ folder: root }, problem);
  const refs = set.spec.resources.map((one) => SOURCE_KINDS[one.kind].sourceRef(one));
  // A problem with a whole source is reported once, at the first entry that uses the source.
  const index = entry
    ? set.spec.resources.findIndex((one) => sameEntry(one, entry))
    : refs.findIndex((ref) => ref && source && !file && sameEntry(ref, source));
  // One broken add-on fails its whole catalog, so the file may belong to an add-on that the set does not have.
  const ref = source ?? refs[index];
  const inFile =
    ref && !sourceRef ? inSource(workspace, { ...ref, namespace: set.metadata.namespace }, problem) : undefined;
  if (inFile || index === -1) return inFile ?? at(set);
  if (!field || line === undefined) return at(set, 'spec', 'resources', index);
  const start = at(set, 'spec', 'resources', index, field.name);
  return start && { ...start, line: start.line + line - 1 };
}

function inSource(workspace: Workspace, ref: NamespacedName & { kind: string }, problem: Problem): Located | undefined {
  if (ref.kind === CATALOG_KIND.kind) {
    const folder = workspace.catalogs.folderOf(ref);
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

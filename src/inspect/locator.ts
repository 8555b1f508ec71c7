import { join } from 'node:path';
import type { Binding } from '../api/binding.js';
import { valueAt } from '../api/json.js';
import { describeEntry, isData, type ResourceRef, type ResourceSet } from '../api/set.js';
import type { Path } from '../render/yaml/reader.js';
import type { CatalogFolder, Finding, Written } from './files.js';
import type { Workspace } from './workspace.js';

/** A finding that has yet to get its severity. */
export type Located = Omit<Finding, 'severity'>;

/** A fault of an add-on, in the file of its folder that the message opens with. */
export function inCatalog({ folder }: CatalogFolder, message: string): Located | undefined {
  const [, addon, template, own, line = 1, rest] =
    /^(?:Addon (\S+) \S+, file ([^:,]+)|([^\s:,]+\/[^:,]+))(?:, line (\d+))?[:,] (.*)/s.exec(message) ?? [];
  const path = own ?? (template && `${addon}/${template}`);
  return path && rest ? { file: join(folder, path), line: Number(line), message: rest } : undefined;
}

/** Finds the place in a user's files that a message about a set opens with. Undefined if none of it is in the files. */
export function locate(
  workspace: Workspace,
  set: ResourceSet,
  binding: Binding | undefined,
  message: string,
): Located | undefined {
  const { proposal } = workspace.settings;
  const originOf = (object: ResourceSet | Binding | undefined): Written | undefined =>
    object && proposal.originOf(proposal.find(object.apiVersion.split('/')[0] ?? '', object.kind, object.metadata));
  const at = (origin: Written | undefined, ...path: Path): Located | undefined =>
    origin && { file: origin.file, line: origin.lineOf(...path), message };
  const [, list, index] = /^(The set's patches|The binding's patches|valuesFrom)(?:\[(\d+)\])?/.exec(message) ?? [];
  if (list) {
    const origin = originOf(list.includes('binding') ? binding : set);
    return at(origin, 'spec', list === 'valuesFrom' ? list : 'patches', Number(index ?? 0));
  }
  const position = set.spec.resources.findIndex(
    (entry) =>
      new RegExp(`^${describeEntry(entry).replaceAll('.', '\\.')}[ ,:]`).test(message) ||
      message.startsWith(`AddonCatalog ${entry.catalog}`),
  );
  const entry = set.spec.resources[position];
  // One broken add-on spoils its whole catalog, so the message may be about another than the set's.
  const spoiled = set.spec.resources
    .filter(({ catalog }) => catalog)
    .map((one) => inSource(workspace, set, one, message));
  if (!entry) return spoiled.find(Boolean) ?? at(originOf(set));
  const [, line] = /^[^:]*valuesTemplate, line (\d+)/.exec(message) ?? [];
  const own = at(originOf(set), 'spec', 'resources', position, ...(line ? ['valuesTemplate'] : []));
  const inSpec = own && { ...own, line: own.line + Number(line ?? 1) - 1 };
  return inSource(workspace, set, entry, message) ?? inSpec;
}

function inSource(
  workspace: Workspace,
  { metadata: { namespace } }: ResourceSet,
  entry: ResourceRef,
  message: string,
): Located | undefined {
  const { proposal } = workspace.settings;
  if (!isData(entry)) {
    const folder =
      entry.catalog === undefined ? undefined : workspace.catalogs.folderOf({ namespace, name: entry.catalog });
    return folder && inCatalog(folder, message);
  }
  const [, key, line = 1] = /^\S+ \S+, key ([\w.-]+)(?:, line (\d+))?: /.exec(message) ?? [];
  const origin = proposal.originOf(proposal.find('', entry.kind, { namespace, name: entry.name }));
  if (!origin || key === undefined) return undefined;
  const field = entry.kind === 'Secret' ? 'stringData' : 'data';
  // Base64 has no lines to count.
  const isPlain = valueAt(origin.object, field, key) !== undefined;
  return {
    file: origin.file,
    line: isPlain ? origin.lineOf(field, key) + Number(line) - 1 : origin.lineOf('data', key),
    message,
  };
}

/** For a message about files that were read with no server. */
export function amongFiles(message: string): string {
  return message.replace(/does not exist in namespace (\S+?)(;|$)/g, 'of namespace $1 is not in the files$2');
}

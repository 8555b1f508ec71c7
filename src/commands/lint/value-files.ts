// Finds the value files that no cluster reads, and the keys in them that nothing reads. Several sets may share a file, so
// something is a mistake only if it is one for each of them.
import { join } from 'node:path';
import type { ValueFile } from '../../api/layers.js';
import { nameOf } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { describeEntry, type ResourceSet } from '../../api/set.js';
import type { Source } from '../../manifests/job.js';
import { describeSelection, forCluster, placeValues } from '../../revisions/cluster-revision.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { Finding } from '../../workspace/findings.js';
import type { Workspace } from '../../workspace/workspace.js';
import { findUnreadValues } from './layers.js';
import { locateRemarks } from './remarks.js';

/** What one item of one set's `valueFiles` makes of one file. `path` is absent if the item finds no file. */
interface FileUse {
  set: ResourceSet;
  index: number;
  item: ValueFile;
  path?: string;
  /** Each mistake's message, by what it is about. */
  mistakes: Map<string, string>;
}

export async function lintValueFiles(workspace: Workspace): Promise<Finding[]> {
  const sets = workspace.settings.proposal.sets.filter(({ spec }) => spec.valueFiles);
  const byFile = new Map<string, FileUse[]>();
  for (const use of (await Promise.all(sets.map((set) => listUses(workspace, set)))).flat()) {
    const key = `${use.set.metadata.namespace} ${describeEntry(use.item.sourceRef)} ${use.path ?? use.item.path}`;
    byFile.set(key, [...(byFile.get(key) ?? []), use]);
  }
  return [...byFile.values()].flatMap(([first, ...others]) => {
    const common = [...(first?.mistakes ?? [])].filter(([about]) =>
      others.every(({ mistakes }) => mistakes.has(about)),
    );
    return first ? common.flatMap(([, message]) => toWarning(workspace, first, message)) : [];
  });
}

async function listUses({ fleet, parts }: Workspace, set: ResourceSet): Promise<FileUse[]> {
  const revision = await parts.revisions.read(set, UNTRACKED);
  const members = fleet.membersOf(nameOf(set));
  const picked = new Set(
    members.flatMap(({ cluster }) => (cluster && describeSelection(forCluster(revision, cluster))?.valueFiles) ?? []),
  );
  const knowsSources = !revision.sources.some(isProblem);
  return (set.spec.valueFiles ?? []).flatMap((item, index): FileUse[] => {
    const found = revision.valueFiles[index];
    if (!found || isProblem(found)) return [];
    if (found.byPath.size === 0)
      return [
        {
          set,
          index,
          item,
          mistakes: new Map([['', `valueFiles[${index}]: no file in the repository matches ${item.path}`]]),
        },
      ];
    return [...found.byPath].map(([path, content]) => {
      const unread = knowsSources ? findUnreadValues(placeValues(item, content), revision.sources as Source[]) : [];
      const mistakes = new Map(unread.map((remark) => [remark.path.join('.'), remark.message]));
      if (members.length > 0 && !picked.has(path))
        mistakes.set('', `no Cluster in the files gets this file from the path ${item.path}`);
      return { set, index, item, path, mistakes };
    });
  });
}

/** A warning at the file if the repository is checked out, and otherwise at the item of `valueFiles`. */
function toWarning(
  { checkouts, settings }: Workspace,
  { set, index, item, path }: FileUse,
  message: string,
): Finding[] {
  const root = checkouts.findRoot(set.metadata.namespace, item.sourceRef);
  if (root !== undefined && path) return [{ file: join(root, path), line: 1, severity: 'warning', message }];
  const remark = { path: ['spec', 'valueFiles', index], message: path ? `${path}: ${message}` : message };
  return locateRemarks(settings.proposal, set, 'warning', [remark]);
}

// Lints a set's layers for what fails no render: a layer that reaches no cluster, and a value that nothing reads.
import { nameOf } from '../../api/object.js';
import { describeSelectorMismatch, selects } from '../../api/selector.js';
import type { ResourceSet } from '../../api/set.js';
import { describeUnused, unusedValues } from '../../charts/helm/values.js';
import type { Member } from '../../fleet/fleet-index.js';
import { sameJson, type JsonObject } from '../../lib/json.js';
import { count } from '../../lib/text.js';
import type { Source } from '../../manifests/job.js';
import { findUngatedValues } from '../../reports/ungated-values.js';
import type { Revision } from '../../revisions/revision.js';
import { isReadByRequirements } from '../../sources/catalog/requirements.js';
import type { Finding } from '../../workspace/findings.js';
import { canAllMatch } from '../../workspace/samples.js';
import type { Workspace } from '../../workspace/workspace.js';
import { locateRemarks, type Remark } from './remarks.js';

/** `members` are the set's Clusters in the files. With none, only a layer that can never match is known to match nothing. */
export function lintLayers(workspace: Workspace, set: ResourceSet, revision: Revision, members: Member[]): Finding[] {
  const sources = revision.sources as Source[];
  const unread = (set.spec.layers ?? []).flatMap(({ values }, index) =>
    findUnreadValues(values, sources).map(({ path, message }) => ({
      path: ['spec', 'layers', index, 'values', ...path],
      message,
    })),
  );
  const remarks = [...unmatchedLayers(workspace, set, members), ...unread, ...ungatedValues(set, members)];
  return locateRemarks(workspace.settings.proposal, set, 'warning', remarks);
}

/** Each remark's path starts within `values`. */
export function findUnreadValues(values: JsonObject | undefined, sources: Source[]): Remark[] {
  const unused = unusedValues(values, sources).filter(([key = '']) => !isReadByRequirements(key, sources));
  return unused.map((path) => ({ path, message: describeUnused(path, sources) }));
}

/** A layer that kustomize gives to many sets need match a cluster of only one of them. */
function unmatchedLayers({ fleet }: Workspace, { spec }: ResourceSet, members: Member[]): Remark[] {
  const remarks: Remark[] = [];
  for (const [index, layer] of (spec.layers ?? []).entries()) {
    const { name, clusterSelector } = layer;
    const owners = fleet.sets.all().filter((other) => other.spec.layers?.some((twin) => sameJson(twin, layer)));
    if (
      owners.flatMap((owner) => fleet.membersOf(nameOf(owner))).some(({ labels }) => selects(clusterSelector, labels))
    )
      continue;
    const path = ['spec', 'layers', index, 'clusterSelector'];
    const [first] = members;
    if (!canAllMatch([spec.clusterSelector ?? {}, clusterSelector])) {
      remarks.push({ path, message: `layer ${name} can match no cluster that the set selects` });
    } else if (first) {
      const why = `${first.clusterName} ${describeSelectorMismatch(clusterSelector, first.labels)}`;
      remarks.push({ path, message: `layer ${name} matches none of the set's Clusters in the files: ${why}` });
    }
  }
  return remarks;
}

/** A shared Secret is left alone: a login must get through at once. */
function ungatedValues({ spec }: ResourceSet, members: Member[]): Remark[] {
  const shared = findUngatedValues(spec, members).filter(({ clusters }) => clusters.length > 1);
  const remarks: Remark[] = [];
  for (const [index, { kind, name, from }] of (spec.valuesFrom ?? []).entries()) {
    if (!spec.rollout || kind !== 'ConfigMap' || from === 'Set') continue;
    const found = shared.find((values) => values.index === index);
    if (members.length > 1 ? !found : /\bcluster\.name\b/.test(name)) continue;
    const readers = found ? count(found.clusters.length, 'cluster') : 'every cluster that reads it';
    const message = `a change to ConfigMap ${found?.name ?? name} reaches ${readers} at once, with no waves or approvals. Use layers, valueFiles or from: Set`;
    remarks.push({ path: ['spec', 'valuesFrom', index], message });
  }
  return remarks;
}

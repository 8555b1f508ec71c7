import type { BindingStatus, ResourceStatus } from '../api/binding.js';
import { count, type Problem } from '../api/reasons.js';
import type { InstallRecord } from '../api/record.js';
import { sameEntry, type EntryId } from '../api/set.js';
import { conditionsOf, findCondition, NOT_PAUSED, pausedVerdicts, type Moment, type Verdict } from './conditions.js';

/** What a pass over one binding found. */
export type BindingReport =
  | { found: 'paused'; message: string }
  /** The cluster was not looked at, or did not answer. */
  | { found: 'nothing'; problem: Problem }
  | { found: 'record'; record: InstallRecord | undefined; entries: EntryId[]; problem?: Problem };

export function bindingStatusOf(previous: BindingStatus = {}, report: BindingReport, moment: Moment): BindingStatus {
  const installed =
    report.found === 'record'
      ? { appliedRevision: report.record?.revision, resources: resourcesOf(report.record, report.entries) }
      : { appliedRevision: previous.appliedRevision, resources: previous.resources };
  const conditions = conditionsOf(previous.conditions, verdictsOf(previous, report), moment);
  return { observedGeneration: moment.generation, ...installed, conditions };
}

function verdictsOf(previous: BindingStatus, report: BindingReport): Record<string, Verdict | undefined> {
  if (report.found === 'paused') return pausedVerdicts(previous.conditions, ['Ready', 'Applied'], report.message);
  const { problem } = report;
  if (problem) {
    const wasApplied = (findCondition(previous.conditions, 'Applied')?.status ?? 'False') !== 'False';
    const status = report.found === 'nothing' && wasApplied ? 'Unknown' : 'False';
    return { Ready: { status: 'False', ...problem }, Applied: { status, ...problem }, Paused: NOT_PAUSED };
  }
  const applied: Verdict = {
    status: 'True',
    reason: 'Applied',
    message: report.found === 'record' ? summary(report.record) : '',
  };
  return { Ready: applied, Applied: applied, Paused: NOT_PAUSED };
}

function summary(record: InstallRecord | undefined): string {
  const objects = record?.objects ?? [];
  if (objects.length === 0) return 'The set renders no objects for this cluster';
  const foreign = record?.strategy === 'ApplyOnce' ? objects.filter((object) => object.foreign).length : 0;
  const applied = `Applied ${count(objects.length - foreign, 'object')} at revision ${record?.revision}`;
  return foreign === 0 ? applied : `${applied}, and left ${foreign} alone that existed already`;
}

function resourcesOf(record: InstallRecord | undefined, entries: EntryId[]): ResourceStatus[] {
  return entries.map(({ kind, name }) => {
    const {
      applied = false,
      version,
      lastAppliedTime,
    } = record?.entries.find((known) => sameEntry(known, { kind, name })) ?? {};
    return { kind, name, version, applied, lastAppliedTime };
  });
}

// An AddonCatalog's status, and the time that its commit is marked with.
import type { AddonCatalog } from '../../api/catalog.js';
import {
  buildConditions,
  NOT_PAUSED,
  pausedConditionStates,
  type ConditionStamp,
  type ConditionState,
} from '../../api/conditions.js';
import { Annotation } from '../../api/names.js';
import type { Problem } from '../../api/reasons.js';
import { shortRevision } from '../../api/repository.js';
import { answeredAt, isDoubted } from '../../api/source-marks.js';
import { count } from '../../lib/text.js';
import type { CommitInUse } from './catalogs.js';

/** The result for the commit that was fetched last, so that it is not fetched again. */
export interface LastFetch {
  /** A digest of the catalog's UID and spec. */
  source: string;
  tip: string;
  commit: string;
  /** When the repository gave this commit as its newest. */
  fetchedAt: number;
  problem?: Problem;
}

export type CatalogReport = { outcome: 'paused' } | { outcome: 'refreshed'; problem: Problem | undefined };

/** A commit's time stays that of its first fetch, until a set doubts it. */
export function stampCommit(
  commit: string,
  before: { commit?: string; fetchedAt?: number },
  refetchAfter: number | undefined,
  now: number,
): number {
  const isSame = before.commit === commit && !isDoubted(before.fetchedAt, refetchAfter);
  if (isSame && before.fetchedAt !== undefined) return before.fetchedAt;
  return answeredAt(now, before.fetchedAt, refetchAfter);
}

export function buildCatalogStatus(
  catalog: AddonCatalog,
  report: CatalogReport,
  inUse: CommitInUse | undefined,
  last: LastFetch | undefined,
  stamp: ConditionStamp,
): NonNullable<AddonCatalog['status']> {
  const { metadata, status: before = {} } = catalog;
  const isObserved = before.observedGeneration === metadata.generation;
  const reportedCommit = isObserved ? before.latestCommit : undefined;
  const isPaused = report.outcome === 'paused';
  const pause = `AddonCatalog ${metadata.name} has the annotation ${Annotation.paused}`;
  const states = isPaused
    ? pausedConditionStates(before.conditions, ['Ready'], pause)
    : { Ready: readyCondition(inUse, report.problem), Paused: NOT_PAUSED };
  return {
    observedGeneration: metadata.generation,
    commit: inUse?.commit,
    latestCommit: last?.commit ?? reportedCommit,
    fetchedAt: last?.fetchedAt ?? before.fetchedAt,
    lastHandledRefresh: isPaused ? before.lastHandledRefresh : metadata.annotations?.[Annotation.refresh],
    addons: inUse && [...inUse.addons].map(([name, all]) => ({ name, versions: all.map(({ version }) => version) })),
    conditions: buildConditions(before.conditions, states, stamp),
  };
}

function readyCondition(inUse: CommitInUse | undefined, problem: Problem | undefined): ConditionState {
  if (problem) {
    const stop = problem.message.endsWith('.') ? '' : '.';
    const fallback = inUse ? `${stop} Commit ${shortRevision(inUse.commit)} stays in use` : '';
    return { status: 'False', reason: problem.reason, message: problem.message + fallback };
  }
  const message = `${count(inUse?.addons.size ?? 0, 'add-on')} at commit ${shortRevision(inUse?.commit ?? '')}`;
  return { status: 'True', reason: 'Fetched', message };
}

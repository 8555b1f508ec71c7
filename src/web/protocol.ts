// What the server sends to the page. The page imports only types from here, so it bundles none of the server's code.
import type { Condition } from '../api/fields.js';
import type { HistoryChange } from '../api/history.js';
import type { RevisionRecord } from '../api/rollout-state.js';
import type { RolloutSpec } from '../api/rollout.js';
import type { ProblemGroup } from '../reports/causes.js';
import type { FleetReport, SetSummary } from '../reports/fleet-report.js';
import type { Installation } from '../reports/installations.js';
import type { EntryVersions } from '../reports/outdated.js';
import type { RevisionDiff } from '../reports/revision-diff.js';
import type { InstalledVersion } from '../reports/version-query.js';

export type { EntryVersions, RevisionDiff };

/** One set on one cluster. */
export interface Cell extends Pick<Installation, 'state' | 'reason' | 'message' | 'revision' | 'pinned' | 'drift'> {
  /** The installed version of each add-on and chart. */
  versions: InstalledVersion[];
  wave?: string;
}

/** One cluster in the matrix. Clusters and sets are named by `namespace/name` throughout. */
export interface ClusterRow {
  key: string;
  labels: Record<string, string>;
  /** The version in the Cluster's topology, if it has one. */
  kubernetes?: string;
  /** The Cluster is being deleted. */
  isDeleting?: boolean;
  /** The cluster's sets, by the set's name. */
  cells: Record<string, Cell>;
}

export interface CauseGroup extends ProblemGroup {
  /** The id stays the same while clusters join and leave the group, and while its text changes. */
  id: string;
}

export interface SetView extends SetSummary {
  strategy?: string;
  entries: { kind: string; name: string }[];
  /** The waves in the set's spec. Absent if the set has no rollout. */
  waves?: NonNullable<RolloutSpec['waves']>;
}

export interface Overview {
  sets: SetView[];
  causes: (CauseGroup & { kind: 'failed' | 'waiting' | 'drifted' | 'held' })[];
  /** By a cause's id, the clusters that have had it and have not been well since, whatever they report now. */
  affected: Record<string, string[]>;
  catalogs: FleetReport['catalogs'];
  stopped?: FleetReport['stopped'];
}

/** Why the fleet cannot be read, or is not current. */
export interface Fault {
  /** The user lacks a right. */
  forbidden: boolean;
  message: string;
}

/** One line of the stream. The first has everything, and each later one only what has changed. */
export interface FleetUpdate {
  /** The management cluster's context or address. */
  source: string;
  /** Flags to append to a command, so that it reaches the same management cluster. */
  commandFlags: string;
  /** Set if only one namespace is shown. It is `forced` if the user may not list the others. */
  scope?: { namespace: string; forced: boolean };
  fault?: Fault;
  /** While there is a fault: when the fleet was last known to be current, in epoch milliseconds. */
  currentAt?: number;
  overview?: Overview;
  rows: ClusterRow[];
  /** The keys of the rows that are gone. */
  removed: string[];
}

export interface ClusterDetail {
  installations: (Installation & { health?: Pick<Condition, 'status' | 'reason' | 'message'> })[];
  otherSets: FleetReport['otherSets'];
  /** A message for each of its bindings that names no existing set. */
  strays?: string[];
}

/** The same change on one or more clusters. The time is that of the latest. */
export interface FleetChange extends HistoryChange {
  set: string;
  /** The first few of the clusters. */
  clusters: string[];
  clusterCount: number;
}

export interface FleetHistory {
  /** The changes, newest first. */
  changes: FleetChange[];
  /** How many older changes are left out. */
  omitted: number;
}

export interface RevisionHistory {
  current: string;
  lastGood?: string;
  /** The stored revisions, oldest first. */
  history: RevisionRecord[];
}

/**
 * The status of work that starts only when the user asks for it. At most one field is set, and none before the first
 * run.
 */
export interface TaskStatus<T> {
  running?: { done: number; total: number; soFar?: T };
  finished?: { time: string; result: T };
  fault?: Fault;
}

export interface UpgradeReport {
  to: string;
  /** `isThere`: the cluster runs that version or a later one already. */
  clusters: { key: string; from?: string; fit: boolean; isThere?: boolean }[];
  problems: CauseGroup[];
  warnings: CauseGroup[];
  changes: CauseGroup[];
}

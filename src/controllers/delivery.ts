import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { count, isProblem, type Problem } from '../api/reasons.js';
import { entriesOf, strategyOf, targetNamespaceOf, type ResourceSet } from '../api/set.js';
import { install, type InstallResult } from '../apply/install.js';
import { RecordStore } from '../apply/record-store.js';
import type { Connection } from '../clusters/connection.js';
import { ApiError, TransportError } from '../kube/errors.js';
import type { EventRecorder } from '../kube/events.js';
import type { BindingReport } from '../plan/binding-status.js';
import { isApplied } from '../plan/changes.js';
import { hideValues } from '../plan/redact.js';
import { jitter } from '../runtime/backoff.js';
import type { Track } from '../runtime/dependencies.js';
import { DONE, type Outcome } from '../runtime/work-queue.js';
import type { RevisionReader } from '../sources/revision.js';
import type { ClusterRenderer } from './cluster-renderer.js';
import { nameOf } from './fleet.js';

export interface Errand {
  set: ResourceSet;
  cluster: Cluster;
  binding: Binding;
  connection: Connection;
  track: Track;
  superseded: () => boolean;
}

export interface Delivered {
  /** Absent if the pass was cut short, and another is sure to follow. */
  report?: BindingReport;
  outcome: Outcome;
}

const RESYNC_MS = 10 * 60_000;
const REFUSED_MAX_MS = 2 * 60_000;
const AWAITING_MAX_MS = 5000;

/** One pass of one set over one connected cluster: read the record, render, write. */
export class Delivery {
  constructor(
    private readonly revisions: RevisionReader,
    private readonly renderer: ClusterRenderer,
    private readonly events: EventRecorder,
  ) {}

  async deliver(errand: Errand): Promise<Delivered> {
    const { set, connection } = errand;
    const store = await RecordStore.open(connection.client, nameOf(set)).catch((error: unknown) =>
      clusterFault(error, connection),
    );
    if (!(store instanceof RecordStore)) return interrupted(store, connection);
    const result = await this.renderAndInstall(errand, store);
    if (!result) return { outcome: DONE };
    if (isProblem(result)) return interrupted(result, connection);
    const { problem, written } = result;
    if (written > 0 && !problem) {
      const message = `Wrote ${count(written, 'object')} for revision ${store.record?.revision}`;
      this.events.record(errand.binding, { type: 'Normal', reason: 'Applied', message });
    }
    return {
      report: { found: 'record', record: store.record, entries: entriesOf(set.spec), problem },
      outcome: outcomeOf(result),
    };
  }

  /** A bare Problem is one with the cluster as a whole. Undefined: superseded. */
  private async renderAndInstall(errand: Errand, store: RecordStore): Promise<InstallResult | Problem | undefined> {
    const { set, binding, connection } = errand;
    const { record } = store;
    const strategy = strategyOf(set.spec);
    const open = entriesOf(set.spec).filter((entry) => strategy === 'Reconcile' || !isApplied(record, entry));
    const guarded = <T>(work: Promise<T>): Promise<T | Problem> =>
      work.catch((error: unknown) => clusterFault(error, connection));
    // What was applied once needs its sources no more.
    if (record && open.length === 0)
      return (await guarded(store.save({ ...record, strategy, released: undefined }))) ?? { written: 0 };
    const revision = await this.revisions.read(set, errand.track);
    // A patch must match something, so it needs every entry to look in.
    const entries = set.spec.patches?.length || binding.spec.patches?.length ? undefined : open;
    const { result, secrets } = await this.renderer.render({
      ...errand,
      revision,
      entries,
      serverVersion: connection.version,
    });
    if (!result) return undefined;
    const installation = {
      set: nameOf(set),
      strategy,
      revision: revision.id,
      targetNamespace: targetNamespaceOf(set.spec),
    };
    const installed = isProblem(result)
      ? { written: 0, problem: result }
      : await guarded(install(connection, store, { ...installation, ...result }));
    if (isProblem(installed) || !installed.problem) return installed;
    return { ...installed, problem: { ...installed.problem, message: hideValues(installed.problem.message, secrets) } };
  }
}

/** For an error from a workload cluster that is not about one object. */
export function clusterFault(error: unknown, connection: Connection): Problem {
  if (error instanceof ApiError && error.code !== 401) {
    return { reason: 'ApplyFailed', message: `The workload cluster refused a request: ${error.message}` };
  }
  if (error instanceof ApiError || error instanceof TransportError) return connection.problemOf(error);
  throw error;
}

function interrupted(problem: Problem, connection: Connection): Delivered {
  const outcome: Outcome = { next: 'retry', maxMs: 30_000 };
  // The tracker replaced the connection, as it does when a certificate is rotated. That is no fault.
  return connection.retired ? { outcome } : { report: { found: 'nothing', problem }, outcome };
}

/** A fault in an input waits for that input to change. What no watch would show is tried again. */
function outcomeOf({ problem, awaitsOthers }: InstallResult): Outcome {
  if (awaitsOthers || problem?.reason === 'WaitingForCluster') return { next: 'retry', maxMs: AWAITING_MAX_MS };
  if (problem?.reason === 'ApplyFailed' || problem?.reason === 'SourceUnreadable')
    return { next: 'retry', maxMs: REFUSED_MAX_MS };
  return { next: 'recheck', afterMs: jitter(RESYNC_MS) };
}

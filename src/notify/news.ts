// Decides what there is to tell of a set, from what `status` would show and from what has been told already.
import type { PendingApproval } from '../api/approvals.js';
import { findCondition } from '../api/conditions.js';
import type { Notice, NotifierEvent, ToldOfSet } from '../api/notifier.js';
import type { ResourceSet } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { findOwnFault } from '../fleet/member-state.js';
import { count, firstFew, shorten } from '../lib/text.js';
import { followCauses, groupProblems, type ProblemGroup } from '../reports/causes.js';
import { describeMember, mayStillFail, type Installation } from '../reports/installations.js';
import { comparisonCommands, suggestRemedies, type Remedy } from '../rollout/remedies.js';
import { findWaveForLabels } from '../rollout/waves.js';
import { approveCommand } from '../sync/approvals.js';

export type News = Pick<Notice, 'message' | 'clusters' | 'commands'> & { event: NotifierEvent };

export interface SetNews {
  news: News[];
  told: ToldOfSet;
  /** There is a failure or a recovery to tell, if it lasts. */
  unsettled?: 'failure' | 'recovery';
}

/** A state of the set as a whole, which is told once for as long as its key lasts. */
interface SetWait extends News {
  key: string;
  /** It may well pass by itself. */
  mustSettle?: boolean;
}

type MemberReport = Installation & { member: Member };

/** A cause is known again by its text, or by one of this many of its clusters. */
const WITNESSES = 20;
const MAX_CAUSE = 700;

/** `settled` is what `unsettled` has been for long enough, if anything. */
export function findNews(
  set: ResourceSet,
  members: Member[],
  before: ToldOfSet | undefined,
  settled: SetNews['unsettled'],
): SetNews {
  const { name } = set.metadata;
  const reports = members.map((member) => ({
    ...describeMember(set, member),
    cluster: member.clusterName,
    set: name,
    member,
  }));
  const mayTellFailure = settled === 'failure';

  const waits = listWaits(set, reports);
  const untold = waits.filter(({ key }) => !before?.waits?.includes(key));
  const postponed = untold.filter(({ mustSettle }) => mustSettle && !mayTellFailure);
  const news: News[] = untold.filter((wait) => !postponed.includes(wait)).map(withoutKey);

  const unwell = new Set(reports.filter(mayStillFail).map(({ cluster }) => cluster));
  // A message about the set as a whole stands for what its clusters report of that.
  const isExplained = news.some(({ event }) => event !== 'ApprovalNeeded');
  const failed = reports.filter(
    (report) => report.state === 'failed' && (isExplained || !isOnTrial(set, report.member)),
  );
  const followed = followCauses(before?.causes ?? [], groupProblems(failed), (cluster) => unwell.has(cluster));
  const fresh = isExplained ? [] : followed.groups.filter(({ isNew }) => isNew);
  if (fresh.length > 0 && mayTellFailure) news.push(describeFailures(set, fresh));
  const unsent = new Set(mayTellFailure ? [] : fresh.map(({ id }) => id));
  const causes = followed.known.filter(({ id }) => !unsent.has(id));

  const wasTroubled = before?.isTroubled === true || news.some(({ event }) => event !== 'ApprovalNeeded');
  const hasRecovered = wasTroubled && followed.known.length === 0 && waits.every(isApproval) && isAtRest(set);
  if (hasRecovered && settled === 'recovery') news.push(describeRecovery(set, reports));

  const rolledOut = findRolledOut(set) ?? before?.rolledOut;
  if (before?.rolledOut !== undefined && rolledOut !== before.rolledOut) news.push(describeCompletion(set, reports));

  const lasting = waits.filter((wait) => !postponed.includes(wait)).map(({ key }) => key);
  const told = {
    name,
    waits: lasting.length > 0 ? lasting : undefined,
    causes:
      causes.length > 0
        ? causes.map(({ id, text, clusters }) => ({ id, text, clusters: clusters.slice(0, WITNESSES) }))
        : undefined,
    isTroubled: (wasTroubled && !(hasRecovered && settled === 'recovery')) || undefined,
    rolledOut,
  };
  if (postponed.length + unsent.size > 0) return { news, told, unsettled: 'failure' };
  return { news, told, unsettled: hasRecovered && told.isTroubled ? 'recovery' : undefined };
}

function withoutKey({ event, message, clusters, commands }: SetWait): News {
  return { event, message, clusters, commands };
}

function isApproval({ event }: News): boolean {
  return event === 'ApprovalNeeded';
}

function listWaits(set: ResourceSet, reports: MemberReport[]): SetWait[] {
  const approvals = (set.status?.approvals ?? []).map((approval) => describeApproval(set, approval, reports));
  return [describeStop(set, reports), describeOwnFault(set, reports), ...approvals].filter(
    (wait) => wait !== undefined,
  );
}

/** A deletion's id changes with each cluster that joins it, so only a wave is known by its id. */
function describeApproval(set: ResourceSet, approval: PendingApproval, reports: MemberReport[]): SetWait {
  const { id, action, wave, message } = approval;
  const isConcerned = ({ member, reason }: MemberReport): boolean =>
    wave ? findWaveForLabels(set.spec.rollout ?? {}, member.labels).name === wave : reason === 'WaitingForApproval';
  return {
    key: wave ? `Wave ${id}` : action,
    event: 'ApprovalNeeded',
    message,
    clusters: namesOf(reports.filter(isConcerned)),
    commands: [
      ...comparisonCommands(set.metadata, approval).map((command) => ({ purpose: 'See each line', command })),
      // Without an id, the command shows a deletion as it is by then.
      wave
        ? { purpose: 'Approve it', command: `${approveCommand(set)} --id ${id}` }
        : {
            purpose: 'If it is a mistake, undo the change. To see it and its id',
            command: `${approveCommand(set)} --dry-run`,
          },
    ],
  };
}

function describeStop({ metadata, status }: ResourceSet, reports: MemberReport[]): SetWait | undefined {
  const { rollout } = status ?? {};
  if (rollout?.phase !== 'Halted' && rollout?.phase !== 'Held' && rollout?.phase !== 'RolledBack') return undefined;
  return {
    // Each attempt that fails is for the newest stored revision.
    key: `${rollout.phase} ${rollout.storedRevisions?.at(-1)}`,
    event: rollout.phase === 'RolledBack' ? 'RolledBack' : 'RolloutHalted',
    // A rollback is told once the clusters are back, unless that takes long.
    mustSettle: rollout.phase === 'Held' || rollout.rollingBack === true,
    message: rollout.message,
    clusters: namesOf(
      reports.filter(({ state, cluster }) => state === 'failed' || rollout.message.includes(` ${cluster}: `)),
    ),
    commands: suggestRemedies(metadata, rollout),
  };
}

/** A source that cannot be read, or a commit that cannot be used. It is one cause, however its text changes. */
function describeOwnFault(set: ResourceSet, reports: MemberReport[]): SetWait | undefined {
  const own = findOwnFault(set);
  const directories = findCondition(set.status?.conditions, 'DirectoriesCurrent');
  const fault =
    own && own.message !== set.status?.rollout?.message ? own : directories?.status === 'False' && directories;
  if (!fault) return undefined;
  const clusters = namesOf(reports.filter(({ state }) => state === 'failed'));
  return {
    key: 'Fault',
    event: 'Failed',
    mustSettle: true,
    message: `${fault.reason}: ${fault.message}`,
    clusters,
    commands: [showStatus(set)],
  };
}

/** Whether the set's rollout has yet to judge what the cluster reports, or has halted for it. */
function isOnTrial({ status }: ResourceSet, { binding }: Member): boolean {
  const { phase, waves = [] } = status?.rollout ?? {};
  const isUnjudged = phase === 'Progressing' && waves.every(({ failed }) => failed === 0);
  return binding?.status?.rollout !== undefined && (isUnjudged || phase === 'Halted');
}

function describeFailures(set: ResourceSet, groups: ProblemGroup[]): News {
  const causes = groups.map(({ reason, message, varies, clusters }) => {
    const example = varies ? `, as on ${clusters[0]}` : '';
    return `${reason} on ${count(clusters.length, 'cluster')}${example}: ${shorten(message, MAX_CAUSE)}`;
  });
  const clusters = groups.flatMap((group) => group.clusters);
  return { event: 'Failed', message: firstFew(causes), clusters, commands: [showStatus(set)] };
}

/** A correction that waits for an approval or a window has passed the waves before it. */
function isAtRest({ metadata, status }: ResourceSet): boolean {
  const phase = status?.rollout?.phase ?? 'Complete';
  return (
    status?.observedGeneration === metadata.generation &&
    ['Complete', 'Undone', 'WaitingForApproval', 'WaitingForWindow'].includes(phase)
  );
}

function findRolledOut({ status }: ResourceSet): string | undefined {
  return status?.rollout?.phase === 'Complete' ? status.rollout.lastGoodRevision : undefined;
}

function describeRecovery({ status }: ResourceSet, reports: MemberReport[]): News {
  const ready = reports.filter(({ state }) => state === 'ready');
  const revision = status?.rollout?.revision ?? status?.revision;
  const message = `No cluster fails any more. ${ready.length} of ${count(reports.length, 'cluster')} ready at revision ${revision}`;
  return { event: 'Recovered', message, clusters: namesOf(ready), commands: [] };
}

function describeCompletion({ status }: ResourceSet, reports: MemberReport[]): News {
  return {
    event: 'RolloutComplete',
    message: status?.rollout?.message ?? '',
    clusters: namesOf(reports),
    commands: [],
  };
}

function showStatus({ metadata: { name, namespace } }: ResourceSet): Remedy {
  return { purpose: 'See each cause', command: `outfitter status ${name} -n ${namespace}` };
}

function namesOf(reports: MemberReport[]): string[] {
  return reports.map(({ cluster }) => cluster);
}

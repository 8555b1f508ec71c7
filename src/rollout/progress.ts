import { amountOf } from '../api/fields.js';
import { count, firstFew, shorten } from '../api/reasons.js';
import { isSettled, type RolloutState, type Turn } from '../api/rollout-state.js';
import type { Member } from '../fleet/fleet-index.js';
import { answerDueAt, blockEndsAt, hasAnswered, timed } from './stalls.js';
import { completed, failed } from './transitions.js';
import { causesOf, failsAt, hasReported, having, signOf, wavesOf, type Course, type Wave } from './waves.js';

const MAX_CAUSE = 400;

/** The state after all that the bindings' reports allow. `process` names this run of the controller. */
export function advanced(before: Course, process: string): RolloutState {
  // Halfway through `clusterctl move` some Clusters have yet to arrive, and those that have are paused.
  if (before.members.every(({ pause }) => pause)) return before.state;
  const state = withReports(before);
  const course = { ...before, state };
  if (isSettled(state)) return state;
  if (!state.lastGood && !state.replaces) return isProven(course) ? completed(state) : state;
  if (state.failure) return state;
  const waves = wavesOf(course);
  const failures = having(
    course,
    waves.flatMap(({ members }) => members),
    'failed',
  );
  const { maxFailures = 0, onFailure } = course.spec.rollout;
  if (failures.length > Math.floor(amountOf(maxFailures, course.members.length))) {
    const causes = firstFew(causesOf(state, failures).map((cause) => shorten(cause, MAX_CAUSE)));
    return failed(
      state,
      `Revision ${state.target} failed on ${count(failures.length, 'cluster')}. ${causes}`,
      onFailure === 'Rollback',
    );
  }
  return state.paused ? state : throughWaves({ ...course, state: askingAgain(course) }, waves, process);
}

/** The state to build on when the set has come to a new revision. */
export function concluded(course: Course): RolloutState {
  const { members } = course;
  // No cluster is left to protect, and one that comes should not get an old revision first.
  if (members.length === 0) return { ...course.state, lastGood: undefined, replaces: undefined };
  const state = withReports(course);
  const isFirst = !state.lastGood && !state.replaces;
  return isFirst && members.some((member) => signOf(state, member) === 'healthy') ? completed(state) : state;
}

export function currentWave(state: RolloutState, waves: readonly Wave[]): Wave | undefined {
  return waves.find(({ name }) => !state.passed.includes(name));
}

/** When the rollout may move on without any binding changing. */
export function nextMoment(course: Course): number | undefined {
  const { state, now } = course;
  const moments = wavesOf(course).flatMap(({ members, soakMs }) =>
    members.flatMap((member) => {
      const turn = state.turns[member.key];
      if (!turn || isSettled(state)) return [];
      const stalls = [answerDueAt(turn, course), blockEndsAt(turn, course)].filter(Number.isFinite);
      return [
        turn.troubledSince ? failsAt(course, member) : 0,
        turn.healthySince ? turn.healthySince + soakMs : 0,
        ...stalls,
      ];
    }),
  );
  return moments.filter((moment) => moment > now).sort((a, b) => a - b)[0];
}

/** A set's first revision has no waves. It is good once a cluster is healthy with it, and no other may have an older. */
function isProven({ state, members }: Course): boolean {
  const isKnown = ({ binding, pause }: Member): boolean => Boolean(pause ?? binding?.status?.conditions);
  return members.every(isKnown) && members.some((member) => signOf(state, member) === 'healthy');
}

/** Notes what the bindings say now, since their status can be lost and does not tell for how long. */
function withReports(course: Course): RolloutState {
  const { members, now } = course;
  const revisions = members.flatMap(({ key, binding }) => {
    const revision = binding?.status?.appliedRevision ?? course.state.laggards[key];
    return revision === undefined ? [] : [[key, revision] as const];
  });
  const others = revisions.filter(([, revision]) => revision !== course.state.target);
  const state: RolloutState = {
    ...course.state,
    replaces: course.state.replaces ?? (others.length > 0 || undefined),
    laggards: Object.fromEntries(others.filter(([, revision]) => revision !== course.state.lastGood)),
  };
  if (isSettled(state)) return state;
  const turns = wavesOf(course).flatMap(({ members: some, soakMs }) =>
    some.flatMap((member): [string, Turn][] => {
      const given = state.turns[member.key];
      const isBegun = given?.begun ?? (hasReported(state, member) || undefined);
      // A cluster that begins late gets its full time from then.
      const askedAt = isBegun && !given?.begun ? now : given?.askedAt;
      const before = given && timed({ ...given, begun: isBegun, askedAt }, member, course);
      const sign = signOf({ ...state, turns: before ? { [member.key]: before } : {} }, member);
      // A silent cluster keeps its ticket, for when its shard starts.
      if (!isBegun) return before && (sign !== 'skipped' || before.stalled) ? [[member.key, before]] : [];
      const healthySince = sign === 'healthy' ? (before?.healthySince ?? now) : undefined;
      const troubledSince = sign === 'troubled' ? (before?.troubledSince ?? now) : undefined;
      // Among many clusters some node is always joining, so each cluster soaks on its own.
      const soaked = !troubledSince && (before?.soaked ?? now - (healthySince ?? Infinity) >= soakMs);
      const ticket = before?.ticket ?? state.tickets.first;
      const excused = healthySince ? undefined : before?.excused;
      return [
        [
          member.key,
          {
            askedAt: now,
            ...before,
            ticket,
            begun: true,
            healthySince,
            troubledSince,
            soaked: soaked || undefined,
            excused,
          },
        ],
      ];
    }),
  );
  return { ...state, turns: Object.fromEntries(turns) };
}

function throughWaves(course: Course, waves: Wave[], process: string): RolloutState {
  const { state } = course;
  const wave = currentWave(state, waves);
  if (!wave) return completed(state);
  // A cluster of an earlier wave may have come back, or have been labelled since.
  const open = waves.slice(0, waves.indexOf(wave) + 1).flatMap(({ members }) => members);
  if (having(course, open, 'waiting', 'troubled').length > 0) return admitting(course, open);
  if (wave.chosen || wave.members.length > 0) {
    const proving = having(course, wave.members, 'healthy', 'updating');
    const hasSoaked = proving.length > 0 && proving.every(({ key }) => state.turns[key]?.soaked);
    if (!hasSoaked) return { ...state, askedBy: undefined };
    // A cluster can fall silent, and a status can be older than this process. So each must answer once more.
    if (state.askedBy !== process) return { ...withTickets(course, proving), askedBy: process };
    const hasConfirmed = (member: Member): boolean =>
      signOf(state, member) === 'healthy' &&
      member.binding?.status?.rollout?.ticket === state.turns[member.key]?.ticket;
    if (!proving.every(hasConfirmed)) return state;
  }
  return throughWaves(
    { ...course, state: { ...state, passed: [...state.passed, wave.name], askedBy: undefined } },
    waves,
    process,
  );
}

/** No cluster gets its turn while another may be about to count as failed. */
function admitting(course: Course, open: Member[]): RolloutState {
  const busy = having(course, open, 'updating', 'troubled');
  const isDoubtful = having(course, busy, 'troubled').some(({ binding }) => !binding?.status?.rollout?.awaiting);
  const room = isDoubtful
    ? 0
    : Math.ceil(amountOf(course.spec.rollout.maxConcurrent ?? Infinity, course.members.length)) - busy.length;
  const admitted = having(course, open, 'waiting').slice(0, Math.max(room, 0));
  return { ...withTickets(course, admitted), askedBy: undefined };
}

/** A shard can stop in the middle of an update. Only a new ticket shows that its last report is no longer current. */
function askingAgain(course: Course): RolloutState {
  const overdue = having(course, course.members, 'updating').filter((member) => {
    const turn = course.state.turns[member.key];
    return turn?.begun && hasAnswered(turn, member) && course.now >= answerDueAt(turn, course);
  });
  return withTickets(course, overdue);
}

function withTickets({ state, now }: Course, members: readonly Member[]): RolloutState {
  if (members.length === 0) return state;
  const ticket = state.tickets.last + 1;
  const turns = Object.fromEntries(members.map(({ key }) => [key, { ...state.turns[key], ticket, askedAt: now }]));
  return { ...state, tickets: { ...state.tickets, last: ticket }, turns: { ...state.turns, ...turns } };
}

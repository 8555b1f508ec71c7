import { timestamp } from '../api/conditions.js';
import { count, firstFew, shorten } from '../api/reasons.js';
import { isSettled, type RolloutState } from '../api/rollout-state.js';
import type { RolloutStatus } from '../api/rollout.js';
import type { Member } from '../fleet/fleet-index.js';
import { currentWave } from './progress.js';
import { causesOf, having, wavesOf, type Course, type Wave } from './waves.js';

type Stage = Pick<RolloutStatus, 'phase' | 'message' | 'wave'>;

const MAX_CAUSE = 300;

export function rolloutStatusOf(course: Course): RolloutStatus {
  const { state } = course;
  const waves = wavesOf(course).filter(({ chosen, members }) => chosen || members.length > 0);
  return {
    ...stageOf(course, waves),
    revision: state.target,
    lastGoodRevision: state.lastGood,
    waves: waves.map(({ name, members }) => ({
      name,
      clusters: members.length,
      healthy: having(course, members, 'healthy').length,
      failed: having(course, members, 'failed', 'excused').length,
      skipped: having(course, members, 'skipped').length,
    })),
  };
}

function stageOf(course: Course, waves: Wave[]): Stage {
  const { state, members } = course;
  const { target, observed, failure } = state;
  if (isSettled(state) && observed !== target) {
    if (failure) return { phase: 'RolledBack', message: `Rolled back to revision ${target}. ${failure}` };
    return {
      phase: 'Undone',
      message: `Revision ${observed} was undone. The clusters get revision ${target} until the set changes`,
    };
  }
  if (isSettled(state) || members.length === 0) {
    const skipped = named(state, '. Skipped for now: ', having(course, members, 'skipped'));
    if (state.paused)
      return { phase: 'Complete', message: `Revision ${target} is rolled out, and the next is paused${skipped}` };
    return { phase: 'Complete', message: `Revision ${target} is rolled out${skipped}` };
  }
  if (!state.lastGood && !state.replaces) {
    const behind = named(state, '. ', having(course, members, 'updating', 'failed', 'skipped'));
    return { phase: 'Progressing', message: `Revision ${target} is the first, so no cluster waits for it${behind}` };
  }
  const wave = currentWave(state, waves);
  if (failure) return { phase: 'Halted', wave: wave?.name, message: failure };
  if (state.paused)
    return { phase: 'Paused', wave: wave?.name, message: `The rollout of revision ${target} is paused` };
  return wave
    ? { ...stageOfWave(course, wave), wave: wave.name }
    : { phase: 'Progressing', message: 'Every wave is done' };
}

function stageOfWave(course: Course, { name, members, soakMs }: Wave): Stage {
  const { state } = course;
  const [healthy, behind] = [having(course, members, 'healthy'), having(course, members, 'troubled', 'updating')];
  const skipped = named(state, '. Skipped: ', having(course, members, 'skipped'));
  const tally = `Wave ${name}: ${healthy.length} of ${count(members.length, 'cluster')} healthy at revision ${state.target}`;
  if (behind.length > 0 || having(course, members, 'waiting').length > 0) {
    return { phase: 'Progressing', message: `${tally}${named(state, '. ', behind)}${skipped}` };
  }
  if (healthy.length === 0) {
    const why =
      members.length === 0
        ? `Wave ${name} has no clusters`
        : `No cluster of wave ${name} is healthy at revision ${state.target}`;
    return { phase: 'Held', message: `${why}, so the rollout does not go on${named(state, '. ', members)}` };
  }
  const unsoaked = healthy.flatMap(({ key }) =>
    state.turns[key]?.soaked ? [] : (state.turns[key]?.healthySince ?? []),
  );
  if (unsoaked.length === 0) return { phase: 'Progressing', message: `${tally}${skipped}` };
  return {
    phase: 'Soaking',
    message: `${tally}, soaking until ${timestamp(new Date(Math.max(...unsoaked) + soakMs))}${skipped}`,
  };
}

function named(state: RolloutState, lead: string, members: readonly Member[]): string {
  return members.length === 0
    ? ''
    : lead + firstFew(causesOf(state, members).map((cause) => shorten(cause, MAX_CAUSE)));
}

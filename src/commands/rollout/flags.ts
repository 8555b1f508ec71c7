import { Option } from '@commander-js/extra-typings';
import { milliseconds, trueOrFalse } from '../shared/flag-values.js';
import { outputOption, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const ROLLOUT_STATUS_OPTIONS = [
  ...SERVER_OPTIONS,
  new Option('-w, --watch [bool]', 'wait for the rollout to end').argParser(trueOrFalse).default(true),
  new Option('--timeout <duration>', 'stop waiting after this long, and exit with 1').argParser(milliseconds),
  outputOption(),
] as const;

export const ROLLOUT_HISTORY_OPTIONS = [
  ...SERVER_OPTIONS,
  new Option('--revision <number|id>', 'print the spec of this revision'),
  outputOption(),
] as const;

export const ROLLOUT_DIFF_OPTIONS = [outputOption(), ...SERVER_OPTIONS] as const;

export const RESUME_OPTIONS = [
  ...SERVER_OPTIONS,
  new Option('--skip-wave', 'treat the current wave as done, whatever the state of its clusters'),
] as const;

export const UNDO_OPTIONS = [
  ...SERVER_OPTIONS,
  new Option(
    '--to-revision <number|id>',
    'go to this revision instead, through the waves unless it is the last good one',
  ),
] as const;

export type RolloutStatusFlags = FlagsOf<typeof ROLLOUT_STATUS_OPTIONS>;
export type RolloutHistoryFlags = FlagsOf<typeof ROLLOUT_HISTORY_OPTIONS>;
export type RolloutDiffFlags = FlagsOf<typeof ROLLOUT_DIFF_OPTIONS>;
export type ResumeFlags = FlagsOf<typeof RESUME_OPTIONS>;
export type UndoFlags = FlagsOf<typeof UNDO_OPTIONS>;

import { Option } from '@commander-js/extra-typings';
import { outputOption, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const APPROVE_OPTIONS = [
  ...SERVER_OPTIONS,
  new Option('--id <id>', 'approve only the held action with this id (required if several are held)'),
  new Option('--dry-run', 'show what would be approved, without approving it'),
  outputOption(),
] as const;

export type ApproveFlags = FlagsOf<typeof APPROVE_OPTIONS>;

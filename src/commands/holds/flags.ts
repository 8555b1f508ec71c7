import { Option } from '@commander-js/extra-typings';
import { dnsLabel } from '../shared/flag-values.js';
import { ALL_NAMESPACES_OPTION, outputOption, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

const HOLDS_OPTIONS = [
  ALL_NAMESPACES_OPTION,
  new Option('--watch-filter <value>', "only the holds of the controller with this filter, or with '' none").argParser(
    dnsLabel,
  ),
  ...SERVER_OPTIONS,
] as const;

export const LIST_HOLDS_OPTIONS = [...HOLDS_OPTIONS, outputOption()] as const;

export const LIFT_HOLDS_OPTIONS = [
  ...HOLDS_OPTIONS,
  new Option('--all', 'release the holds of every Cluster'),
  new Option('--dry-run', 'show what would be released, without releasing it'),
] as const;

export type HoldsFlags = FlagsOf<typeof HOLDS_OPTIONS>;
export type ListHoldsFlags = FlagsOf<typeof LIST_HOLDS_OPTIONS>;
export type LiftHoldsFlags = FlagsOf<typeof LIFT_HOLDS_OPTIONS>;

import { Option } from '@commander-js/extra-typings';
import { LOG_LEVELS } from '../shared/flag-values.js';
import type { FlagsOf } from '../shared/flags.js';

export const DEMO_OPTIONS = [
  new Option('--keep', 'keep the servers and the controller running until Ctrl-C, and print their kubeconfigs'),
  new Option('--ui', 'as --keep, and also serve the web view of the fleet'),
  new Option('--log-level <level>', "minimum level in the controller's log file").choices(LOG_LEVELS).default('info'),
] as const;

export type DemoFlags = FlagsOf<typeof DEMO_OPTIONS>;

import { Option } from '@commander-js/extra-typings';
import { fullKubernetesVersion, repeated } from '../shared/flag-values.js';
import { outputOption, RENDERING_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const RENDER_OPTIONS = [
  ...RENDERING_OPTIONS,
  new Option('--set <name>', 'only this set (repeatable)').argParser(repeated(String)),
  new Option('--kubernetes-version <version>', "version to assume if a cluster's is unknown").argParser(
    fullKubernetesVersion,
  ),
  outputOption(),
] as const;

export type RenderFlags = FlagsOf<typeof RENDER_OPTIONS>;

import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { CONNECTION_OPTIONS, DOWNLOAD_OPTIONS, namespaceOption, type FlagsOf } from '../shared/flags.js';

export const UI_OPTIONS = [
  new Option('--port <number>', 'port to listen on (default: a free one)').argParser(port),
  ...DOWNLOAD_OPTIONS,
  namespaceOption('show only this namespace (default: all that you may read)'),
  ...CONNECTION_OPTIONS,
] as const;

export type UiFlags = FlagsOf<typeof UI_OPTIONS>;

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('It must be a port from 0 to 65535.');
}

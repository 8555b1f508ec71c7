import { Option } from '@commander-js/extra-typings';
import type { CliCommand } from '../shared/cli-command.js';
import { milliseconds } from '../shared/flag-values.js';
import { SERVER_OPTIONS } from '../shared/flags.js';
import type { NotifyTestFlags } from './run.js';

export function addNotifyCommand(program: CliCommand): void {
  program
    .command('notify')
    .summary('Try an AddonNotifier')
    .description('Try the AddonNotifiers that send messages to Slack, Teams or a webhook.')
    .command('test')
    .description(
      'Have the controller send one message, and wait until the receiver has taken it. It needs the right to patch the notifier.',
    )
    .argument('<notifier>', 'name of the AddonNotifier')
    .addOptions([
      new Option('--timeout <duration>', 'stop waiting after this long (default: 30s)').argParser(milliseconds),
      ...SERVER_OPTIONS,
    ])
    .examples('outfitter notify test chat -n fleet')
    .action(async (name: string, flags: NotifyTestFlags) => (await import('./run.js')).runNotifyTest(name, flags));
}

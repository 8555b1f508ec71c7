import type { CliCommand } from '../shared/cli-command.js';
import { UPGRADE_CHECK_OPTIONS, type UpgradeCheckFlags } from './flags.js';

export function addUpgradeCommand(program: CliCommand): void {
  const examples = [
    'outfitter upgrade check --to 1.35 -A',
    'outfitter upgrade check --to v1.35.2 --cluster edge-1',
    'outfitter upgrade check --to 1.36 -l tier=canary -f fleet/',
  ];
  program
    .command('upgrade')
    .summary('Check that the add-ons are fit for a Kubernetes upgrade')
    .examples(...examples)
    .command('check')
    .summary('Say which clusters are fit for a Kubernetes version')
    .description(
      'For each cluster, say what its sets would change on the way to a Kubernetes version, which add-on has no version for it, and which objects use an API that it drops. Writes nothing. Exits with 0 if every cluster is fit, 1 if one is not, and 2 on an error.',
    )
    .addOptions(UPGRADE_CHECK_OPTIONS)
    .addKustomizeOption()
    .examples(...examples)
    .actionWithExitCode(async (flags: UpgradeCheckFlags) => (await import('./run.js')).runUpgradeCheck(flags));
}

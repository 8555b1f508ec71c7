import { InvalidArgumentError } from 'commander';
import { KUBERNETES_VERSION } from '../../api/names.js';
import { positiveInteger, repeated } from '../shared/flag-values.js';
import { filenameOption, type CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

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
    .requiredOption('--to <version>', 'Kubernetes version, such as 1.35 or v1.35.2', kubernetesVersion)
    .option('--cluster <name>', 'only this Cluster, as NAME or NAMESPACE/NAME (repeatable)', repeated(String))
    .selectorOption()
    .option('-A, --all-namespaces', 'check the Clusters of all namespaces')
    .addOption(filenameOption())
    .catalogOption()
    .downloadOptions()
    .option('--concurrency <count>', 'number of clusters to check at once', positiveInteger, 50)
    .outputOption('wide')
    .serverOptions()
    .examples(...examples)
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .action(async (flags: Flags) => {
      // Set first, so that a thrown error exits with 2.
      process.exitCode = 2;
      process.exitCode = await (await import('./run.js')).runUpgradeCheck(flags);
    });
}

function kubernetesVersion(text: string): string {
  if (KUBERNETES_VERSION.test(text)) return text;
  throw new InvalidArgumentError('It must be a Kubernetes version such as 1.35 or v1.35.2.');
}

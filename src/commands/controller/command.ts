import type { CliCommand } from '../shared/cli-command.js';
import { CONTROLLER_OPTIONS, LIMIT_OPTIONS, OPERATOR_OPTIONS, type ControllerFlags } from './flags.js';
import { addHiddenOperatorFlags } from './operator-flags.js';

export function addControllerCommand(program: CliCommand): void {
  const command = program
    .command('controller')
    .description('Run the controller against a Cluster API management cluster')
    .addOptions(CONTROLLER_OPTIONS)
    .optionsGroup('Limits:')
    .addOptions(LIMIT_OPTIONS)
    .optionsGroup('For the Cluster API Operator:')
    .addOptions(OPERATOR_OPTIONS)
    .examples('outfitter controller --kubeconfig management.kubeconfig --health-addr 127.0.0.1:9440');
  const warnings = addHiddenOperatorFlags(program, command);
  command.action(async (flags: ControllerFlags) => (await import('./run.js')).runController(flags, warnings));
}

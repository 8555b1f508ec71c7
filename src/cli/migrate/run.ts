import { DEFAULT_LIMITS } from '../../api/limits.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { count } from '../../api/reasons.js';
import { describeFinding, readFiles } from '../../inspect/files.js';
import { migrationOf, readPredecessors, type Migration } from '../../migrate/migration.js';
import { displayYaml } from '../../render/yaml/writer.js';
import { listOf, printData } from '../data-output.js';
import { withManagement } from '../server.js';
import type { ServerFlags } from '../shared-flags.js';
import { print, styleOf, warn, wrap } from '../terminal.js';

export interface Flags extends ServerFlags {
  filename?: string[];
  selector?: string;
  output?: string;
}

export async function runMigrate(flags: Flags): Promise<void> {
  if (flags.filename && flags.selector) throw new Error('--selector is for the management cluster, not for files');
  const migration = migrationOf(await (flags.filename ? readFromFiles(flags.filename) : readFromServer(flags)));
  const { conversions } = migration;
  const onCluster = flags.allNamespaces ? 'in any namespace' : 'in this namespace. Try -A';
  const where = flags.filename ? 'in the files' : onCluster;
  if (conversions.length === 0) throw new Error(`there is no core ClusterResourceSet and no HelmChartProxy ${where}`);
  const converted = conversions.flatMap(({ from, set, notes }) =>
    set ? { set, about: [`From ${describeObject(from)}`, ...notes] } : [],
  );
  const instructions = comment(stepsOf(migration));
  if (flags.output === 'json') {
    printData(listOf(converted.map(({ set }) => set)), 'json');
    warn(converted.map(({ about }) => comment(about)).join('') + instructions);
  } else if (converted.length > 0)
    print(instructions + converted.map(({ set, about }) => `---\n${comment(about)}${displayYaml(set)}`).join(''));
  const unconverted = conversions.filter(({ set }) => !set);
  for (const { from, obstacles } of unconverted)
    warn(`${describeObject(from)} is not converted:${obstacles.map((one) => `\n  ${one}`).join('')}`);
  if (unconverted.length > 0)
    throw new Error(`${unconverted.length} of ${count(conversions.length, 'object')} could not be converted`);
}

async function readFromFiles(paths: string[]): Promise<KubeObject[]> {
  const { written, findings } = await readFiles(paths, DEFAULT_LIMITS);
  if (findings.length > 0) throw new Error(findings.map(describeFinding).join('\n'));
  return written.map(({ object }) => object as unknown as KubeObject);
}

function readFromServer(flags: Flags): Promise<KubeObject[]> {
  return withManagement(flags, ({ client, namespace }) =>
    readPredecessors(client, flags.allNamespaces ? undefined : namespace, flags.selector),
  );
}

function stepsOf({ steps }: Migration): string[] {
  return steps.flatMap(({ title, steps: some }) => [
    `${title}, in this order:`,
    ...some.map((step, index) => `${index + 1}. ${step}`),
  ]);
}

/** Formats paragraphs as a YAML comment. An indented line is a command, and is not wrapped. */
function comment(paragraphs: string[]): string {
  const style = { ...styleOf(), width: 98 };
  const lines = paragraphs
    .flatMap((text) => text.split('\n'))
    .flatMap((line) => (line.startsWith(' ') ? `   ${line}` : wrap(line, style)));
  return lines.map((line) => `# ${line}\n`).join('');
}

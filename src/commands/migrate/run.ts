import { existsSync, readdirSync } from 'node:fs';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { count } from '../../lib/text.js';
import { isDraft, type Conversion } from '../../migrate/conversion.js';
import { buildOverlay, createCheckoutBuilder } from '../../migrate/flux/checkouts.js';
import { planMigration, type MigrationInput } from '../../migrate/migration.js';
import { readPredecessors } from '../../migrate/server-reader.js';
import { Programs } from '../../runtime/program.js';
import { describeFinding, readFiles } from '../../workspace/files.js';
import { namedSources } from '../shared/inputs.js';
import { withManagement } from '../shared/server.js';
import { programsSignal } from '../shared/signals.js';
import { warn } from '../shared/terminal.js';
import type { MigrateFlags } from './flags.js';
import { printMigration, writeMigration } from './output.js';

export async function runMigrate(flags: MigrateFlags): Promise<void> {
  const { filename, source, cluster, out } = flags;
  if (filename && flags.selector) throw new Error('--selector is for the management cluster, not for files');
  if (out !== undefined && existsSync(out) && readdirSync(out).length > 0)
    throw new Error(`${out} is not empty. Give --out a new folder, so that no edit of yours is overwritten`);
  const programs = new Programs(process.env, DEFAULT_LIMITS, programsSignal());
  const build = source && createCheckoutBuilder(namedSources(source), programs);
  const input = await (filename ? readFromFiles(filename, programs) : readFromServer(flags));
  const migration = await planMigration({ ...input, cluster, build });
  const { conversions, warning } = migration;
  if (conversions.length === 0)
    throw new Error(
      `there is no core ClusterResourceSet and no HelmChartProxy, Kustomization or HelmRelease ${whereSearched(flags)}`,
    );
  if (out === undefined) printMigration(migration, flags.output);
  else writeMigration(migration, out);
  if (warning) warn(warning);
  failOnDrafts(conversions);
}

function whereSearched({ filename, allNamespaces }: MigrateFlags): string {
  if (filename) return 'in the files';
  return allNamespaces ? 'in any namespace' : 'in this namespace. Try -A';
}

function failOnDrafts(conversions: Conversion[]): void {
  const drafts = conversions.filter(isDraft);
  if (drafts.length === 0) return;
  for (const { from, obstacles } of drafts)
    warn([`${describeObject(from)} is not converted:`, ...obstacles].join('\n  '));
  throw new Error(
    `${drafts.length} of ${count(conversions.length, 'object')} could not be converted. The output has a draft of each`,
  );
}

async function readFromFiles(paths: string[], programs: Programs): Promise<MigrationInput> {
  const overlays = await Promise.all(paths.map((path) => readOverlay(path, programs)));
  const { written, findings } = await readFiles(
    paths.filter((_, index) => !overlays[index]),
    DEFAULT_LIMITS,
  );
  if (findings.length > 0) throw new Error(findings.map(describeFinding).join('\n'));
  const built = overlays.flatMap((objects) => objects ?? []);
  return { objects: [...built, ...written.map(({ object }) => object as unknown as KubeObject)] };
}

/** A folder of core sets may have a kustomization that needs clusterctl's variables, so a failed build is no error. */
async function readOverlay(path: string, programs: Programs): Promise<KubeObject[] | undefined> {
  const built = await buildOverlay(path, programs);
  if (!built || !isProblem(built)) return built;
  warn(`${path} cannot be built, so its files are read as they are: ${built.message}`);
  return undefined;
}

function readFromServer(flags: MigrateFlags): Promise<MigrationInput> {
  return withManagement(flags, ({ client, namespace }) =>
    readPredecessors(
      client,
      { namespace: flags.allNamespaces ? undefined : namespace, labelSelector: flags.selector },
      Date.now,
    ),
  );
}

import { describeObject } from '../../api/object.js';
import { canonicalJson, type JsonObject } from '../../lib/json.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { isDraft, type Conversion } from '../../migrate/conversion.js';
import type { Migration } from '../../migrate/migration.js';
import { listOf, printData } from '../shared/data-output.js';
import { print, styleOf, warn, wrap } from '../shared/terminal.js';

/** Prints the sets. Everything else is a comment, drafts included, so that the output can be applied as it is. */
export function printMigration({ conversions, procedures }: Migration, format: string | undefined): void {
  const steps = procedures.flatMap(({ title, steps: some }) => [
    `${title}, in this order:`,
    ...some.map((step, index) => `${index + 1}. ${step}`),
  ]);
  const printed = new Set<string>();
  // Sets share their sources.
  const isNew = (object: JsonObject): boolean => printed.size < printed.add(canonicalJson(object)).size;
  const finished = conversions
    .filter((conversion) => !isDraft(conversion))
    .map(({ from, notes, set, companions }) => ({
      about: comment([`From ${describeObject(from)}`, ...notes]),
      objects: [set ?? [], companions].flat().filter(isNew),
    }));
  const drafts = conversions
    .filter(isDraft)
    .map((draft) => `\n${draftOf(draft, printed)}`)
    .join('');
  if (format === 'json') {
    printData(listOf(finished.flatMap(({ objects }) => objects)), 'json');
    warn(finished.map(({ about }) => about).join('') + comment(steps) + drafts);
  } else {
    const documents = finished.map(({ about, objects }) => `---\n${about}${objects.map(displayYaml).join('---\n')}`);
    print(comment(steps) + documents.join('') + drafts);
  }
}

/** Taking `# ` off each line leaves a valid file, in which the remarks are still comments. */
function draftOf({ from, obstacles, notes, set, companions }: Conversion, printed: Set<string>): string {
  const about = comment([
    `DRAFT from ${describeObject(from)}. Settle each TODO, and then uncomment it.`,
    ...obstacles.map((obstacle) => `TODO: ${obstacle}`),
    ...notes,
  ]);
  const objects = [set ?? [], companions].flat().filter((object) => !printed.has(canonicalJson(object)));
  const lines = `---\n${about}${objects.map(displayYaml).join('---\n')}`.trimEnd().split('\n');
  return lines.map((line) => `# ${line}\n`).join('');
}

/** Formats paragraphs as a YAML comment. An indented line is a command, and is not wrapped. */
function comment(paragraphs: string[]): string {
  const style = { ...styleOf(), width: 98 };
  const lines = paragraphs
    .flatMap((text) => text.split('\n'))
    .flatMap((line) => (line.startsWith(' ') ? `   ${line}` : wrap(line, style)));
  return lines.map((line) => `# ${line}\n`).join('');
}

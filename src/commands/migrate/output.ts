import { describeObject } from '../../api/object.js';
import { canonicalJson, type JsonObject } from '../../lib/json.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { isDraft, type Conversion } from '../../migrate/conversion.js';
import type { Migration } from '../../migrate/migration.js';
import { asKubernetesList, printData } from '../shared/data-output.js';
import { detectStyle, print, warn, wrap } from '../shared/terminal.js';

/** Prints the sets. Everything else is a comment, drafts included, so that the output can be applied as it is. */
export function printMigration({ conversions, procedures }: Migration, format: string | undefined): void {
  const instructions = procedures.flatMap(({ title, steps }) => [
    `${title}, in this order:`,
    ...steps.map((step, index) => `${index + 1}. ${step}`),
  ]);
  // Sets share their sources, and each source is printed once.
  const printed = new Set<string>();
  const finished: { about: string; objects: JsonObject[] }[] = [];
  for (const conversion of conversions.filter((candidate) => !isDraft(candidate))) {
    const objects: JsonObject[] = [];
    for (const object of convertedObjects(conversion)) {
      const text = canonicalJson(object);
      if (!printed.has(text)) objects.push(object);
      printed.add(text);
    }
    finished.push({ about: comment([`From ${describeObject(conversion.from)}`, ...conversion.notes]), objects });
  }
  const drafts = conversions
    .filter(isDraft)
    .map((draft) => `\n${draftText(draft, printed)}`)
    .join('');
  if (format === 'json') {
    printData(asKubernetesList(finished.flatMap(({ objects }) => objects)), 'json');
    warn(finished.map(({ about }) => about).join('') + comment(instructions) + drafts);
  } else {
    const documents = finished.map(({ about, objects }) => `---\n${about}${objects.map(displayYaml).join('---\n')}`);
    print(comment(instructions) + documents.join('') + drafts);
  }
}

function convertedObjects({ set, companions }: Conversion): JsonObject[] {
  return set ? [set, ...companions] : companions;
}

/** Taking `# ` off each line leaves a valid file, in which the remarks are still comments. */
function draftText(draft: Conversion, printed: Set<string>): string {
  const { from, obstacles, notes } = draft;
  const about = comment([
    `DRAFT from ${describeObject(from)}. Settle each TODO, and then uncomment it.`,
    ...obstacles.map((obstacle) => `TODO: ${obstacle}`),
    ...notes,
  ]);
  const objects = convertedObjects(draft).filter((object) => !printed.has(canonicalJson(object)));
  const lines = `---\n${about}${objects.map(displayYaml).join('---\n')}`.trimEnd().split('\n');
  return lines.map((line) => `# ${line}\n`).join('');
}

/** Formats paragraphs as a YAML comment. An indented line is a command, and is not wrapped. */
function comment(paragraphs: string[]): string {
  const style = { ...detectStyle(), width: 98 };
  const lines = paragraphs
    .flatMap((text) => text.split('\n'))
    .flatMap((line) => (line.startsWith(' ') ? `   ${line}` : wrap(line, style)));
  return lines.map((line) => `# ${line}\n`).join('');
}

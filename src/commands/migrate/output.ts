import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describeObject } from '../../api/object.js';
import { canonicalJson, stringAt, type JsonObject } from '../../lib/json.js';
import { count } from '../../lib/text.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { isDraft, type Conversion } from '../../migrate/conversion.js';
import type { Migration } from '../../migrate/migration.js';
import { toScript } from '../../migrate/shell.js';
import { asKubernetesList, printData } from '../shared/data-output.js';
import { detectStyle, print, warn, wrap } from '../shared/terminal.js';

/** A finished conversion, without the objects that an earlier one has: sets share their sources. */
interface Finished {
  conversion: Conversion;
  about: string;
  objects: JsonObject[];
}

/** Prints the sets. Everything else is a comment, drafts included, so that the output can be applied as it is. */
export function printMigration({ conversions, procedures, leftOut }: Migration, format: string | undefined): void {
  const instructions = procedures.flatMap(({ title, steps }) => [
    `${title}, in this order. SETS is this file, and MANAGEMENT the management cluster's kubeconfig. For a script, use --out.`,
    ...steps.flatMap(({ text, commands = [] }, index) => [
      `${index + 1}. ${text}`,
      ...commands.map((line) => `  ${line}`),
    ]),
  ]);
  const head = comment([...instructions, ...leftOut.map((line) => `Left out: ${line}`)]);
  const { finished, printed } = withoutRepeats(conversions);
  const drafts = conversions
    .filter(isDraft)
    .map((draft) => `\n${draftText(draft, printed).trimEnd().replace(/^/gm, '# ')}\n`)
    .join('');
  if (format === 'json') {
    printData(asKubernetesList(finished.flatMap(({ objects }) => objects)), 'json');
    warn(finished.map(({ about }) => about).join('') + head + drafts);
  } else {
    print(head + finished.map(({ about, objects }) => toDocuments(about, objects)).join('') + drafts);
  }
}

/** Writes a file for each set and each draft, the steps as a script, and a list of what is left out. */
export function writeMigration({ conversions, procedures, leftOut }: Migration, folder: string): void {
  const files = new Map([['migrate.sh', toScript(procedures)]]);
  const add = (subfolder: string, { from, set }: Conversion, text: string): void => {
    const name = (stringAt(set, 'metadata', 'name') ?? `${from.kind.toLowerCase()}-${from.name}`).replace(
      /[^\w.-]/g,
      '_',
    );
    let path = `${subfolder}/${name}.yaml`;
    for (let number = 2; files.has(path); number++) path = `${subfolder}/${name}.${number}.yaml`;
    files.set(path, text);
  };
  const { finished, printed } = withoutRepeats(conversions);
  const withoutSet: string[] = [];
  for (const { conversion, about, objects } of finished) {
    if (objects.length > 0) add('sets', conversion, toDocuments(about, objects));
    else withoutSet.push(`${describeObject(conversion.from)}: ${conversion.notes.join('. ')}`);
  }
  for (const draft of conversions.filter(isDraft)) add('drafts', draft, draftText(draft, printed, 'move it to sets/'));
  files.set('left-out.txt', [...leftOut, ...withoutSet].map((line) => `${line}\n`).join(''));

  for (const [path, text] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { flag: 'wx', mode: path.endsWith('.sh') ? 0o755 : 0o644 });
  }
  const inFolder = (subfolder: string): number => [...files.keys()].filter((path) => path.startsWith(subfolder)).length;
  print(
    `Wrote ${count(inFolder('sets/'), 'file')} to ${join(folder, 'sets')}, and ${count(inFolder('drafts/'), 'draft')}. Read ${join(folder, 'migrate.sh')} and ${join(folder, 'left-out.txt')} next.`,
  );
}

function withoutRepeats(conversions: Conversion[]): { finished: Finished[]; printed: Set<string> } {
  const printed = new Set<string>();
  const finished: Finished[] = [];
  for (const conversion of conversions.filter((candidate) => !isDraft(candidate))) {
    const objects: JsonObject[] = [];
    for (const object of convertedObjects(conversion)) {
      const text = canonicalJson(object);
      if (!printed.has(text)) objects.push(object);
      printed.add(text);
    }
    finished.push({
      conversion,
      about: comment([`From ${describeObject(conversion.from)}`, ...conversion.notes]),
      objects,
    });
  }
  return { finished, printed };
}

function toDocuments(about: string, objects: JsonObject[]): string {
  return `---\n${about}${objects.map(displayYaml).join('---\n')}`;
}

function convertedObjects({ set, companions }: Conversion): JsonObject[] {
  return set ? [set, ...companions] : companions;
}

function draftText(draft: Conversion, printed: Set<string>, next = 'uncomment it'): string {
  const { from, obstacles, notes } = draft;
  const about = comment([
    `DRAFT from ${describeObject(from)}. Settle each TODO, and then ${next}.`,
    ...obstacles.map((obstacle) => `TODO: ${obstacle}`),
    ...notes,
  ]);
  const objects = convertedObjects(draft).filter((object) => !printed.has(canonicalJson(object)));
  return toDocuments(about, objects);
}

/** Formats paragraphs as a YAML comment. An indented line is a command, and is not wrapped. */
function comment(paragraphs: string[]): string {
  const style = { ...detectStyle(), width: 98 };
  const lines = paragraphs
    .flatMap((text) => text.split('\n'))
    .flatMap((line) => (line.startsWith(' ') ? `   ${line}` : wrap(line, style)));
  return lines.map((line) => `# ${line}\n`).join('');
}

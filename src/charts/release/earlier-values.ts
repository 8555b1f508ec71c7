// When a render has failed on the cluster and is made again, some of its objects are already there. A certificate among
// them must still fit the CA in the others, so the new render gets the values that the earlier one generated.
import { isNode, parseDocument, type Document } from 'yaml';
import type { StoredOutput } from '../../inventory/render-store.js';
import { differences, sha256, splitPointer } from '../../lib/json.js';
import type { ChartFile } from '../../manifests/job.js';

/** A document with generated values. `generated` has the pointers at which Helm's second run differed. */
interface Generating {
  file: ChartFile;
  document: Document;
  generated: string[];
  /** The template, the kind and, unless that is generated too, the name. */
  identity: string;
}

/** The output, with the earlier value in each field that both renders generate. */
export function withEarlierValues<Output extends StoredOutput>(output: Output, earlier: StoredOutput): Output {
  const unpaired = earlier.files.map((file, index) => readGenerating(file, earlier.again?.[index]));
  const files = output.files.map((file, index) => {
    const own = readGenerating(file, output.again?.[index]);
    const at = own ? unpaired.findIndex((other) => other?.identity === own.identity) : -1;
    const [counterpart] = at === -1 ? [] : unpaired.splice(at, 1);
    return own && counterpart ? copyValues(own, counterpart) : file;
  });
  return { ...output, files };
}

function readGenerating(file: ChartFile, again: ChartFile | undefined): Generating | undefined {
  if (!again || again.digest === file.digest) return undefined;
  const options = { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' } as const;
  const document = parseDocument(file.text, options);
  const twin = parseDocument(again.text, options);
  // A document that cannot be read is reported by the render.
  if (document.errors.length > 0 || twin.errors.length > 0) return undefined;
  const generated = differences(document.contents?.toJSON(), twin.contents?.toJSON());
  const name = generated.includes('/metadata/name') ? '' : document.getIn(['metadata', 'name']);
  return { file, document, generated, identity: JSON.stringify([file.place, document.get('kind'), name]) };
}

/** Replaces the text of each value, and nothing else, so that the rest is still what Helm printed. */
function copyValues(own: Generating, earlier: Generating): ChartFile {
  const replacements: { start: number; end: number; value: string }[] = [];
  for (const pointer of own.generated.filter((candidate) => earlier.generated.includes(candidate))) {
    const target = locate(own, pointer);
    const source = locate(earlier, pointer);
    if (target && source) replacements.push({ ...target, value: earlier.file.text.slice(source.start, source.end) });
  }
  let { text } = own.file;
  for (const { start, end, value } of replacements.sort((a, b) => b.start - a.start)) {
    text = text.slice(0, start) + value + text.slice(end);
  }
  return { ...own.file, text, digest: sha256(text) };
}

function locate({ document }: Generating, pointer: string): { start: number; end: number } | undefined {
  const node: unknown = document.getIn(splitPointer(pointer), true);
  return isNode(node) && node.range ? { start: node.range[0], end: node.range[1] } : undefined;
}

import { Document, visit } from 'yaml';
import { escapeForYaml, type Json } from '../api/json.js';
import { resolvePlain } from './yaml-scalars.js';

const HARMLESS = /^[A-Za-z\d/_][\w./-]*$/;

/** YAML that kubectl reads back as the same value. No string spans lines, and the text ends without a newline. */
export function writeYaml(value: Json): string {
  const document = new Document(value, { aliasDuplicateObjects: false, sortMapEntries: true });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== 'string') return;
      // Left to itself the library writes `yes` bare, which kubectl takes for true.
      if (!HARMLESS.test(node.value) || resolvePlain(node.value) !== node.value) node.type = 'QUOTE_DOUBLE';
    },
  });
  return escapeForYaml(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).trimEnd());
}

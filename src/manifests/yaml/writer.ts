import { Document, visit } from 'yaml';
import { escapeForYaml, type Json } from '../../lib/json.js';
import { resolvePlain } from './values.js';

/** The strings that may go without quotes: in YAML for a program, and in YAML for people. */
const HARMLESS = /^[A-Za-z\d/_][\w./-]*$/;
const READABLE = /^(--)?[A-Za-z\d/_]([\w./=@-]|:(?=\w))*$/;

/** Matches a text of several lines that a block scalar can represent unchanged. */
const FITS_BLOCK = /^[!-~][ -~]*\n([ -~\n]*[!-~]\n?)?$/;

/** YAML that kubectl reads back as the same value. No string spans lines, and the text ends without a newline. */
export function writeYaml(value: Json): string {
  return write(value, 'program').trimEnd();
}

/** YAML for people to read: a text of several lines is a block scalar. It ends with a newline. */
export function displayYaml(value: Json): string {
  return write(value, 'people');
}

function write(value: Json, audience: 'program' | 'people'): string {
  const document = new Document(value, { aliasDuplicateObjects: false, sortMapEntries: true });
  const mayBeBare = audience === 'people' ? READABLE : HARMLESS;
  visit(document, {
    Scalar(key, node) {
      const text = node.value;
      if (typeof text !== 'string') return;
      if (audience === 'people' && key !== 'key' && FITS_BLOCK.test(text)) {
        node.type = 'BLOCK_LITERAL';
      } else if (!mayBeBare.test(text) || resolvePlain(text) !== text) {
        // Left to itself the library writes `yes` bare, which kubectl takes for true.
        node.type = 'QUOTE_DOUBLE';
      }
    },
  });
  return escapeForYaml(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

import { Document, visit } from 'yaml';
import { escapeForYaml, type Json } from '../../lib/json.js';
import { resolvePlain } from './values.js';

const HARMLESS = /^[A-Za-z\d/_][\w./-]*$/;
const READABLE = /^(--)?[A-Za-z\d/_]([\w./=@-]|:(?=\w))*$/;

/** A text of several lines that a block scalar can hold unchanged. */
const FITS_BLOCK = /^[!-~][ -~]*\n([ -~\n]*[!-~]\n?)?$/;

/** YAML that kubectl reads back as the same value. No string spans lines, and the text ends without a newline. */
export function writeYaml(value: Json): string {
  return write(value, false).trimEnd();
}

/** YAML for people to read: a text of several lines is a block scalar. It ends with a newline. */
export function displayYaml(value: Json): string {
  return write(value, true);
}

function write(value: Json, blocks: boolean): string {
  const document = new Document(value, { aliasDuplicateObjects: false, sortMapEntries: true });
  visit(document, {
    Scalar(key, node) {
      if (typeof node.value !== 'string') return;
      if (blocks && key !== 'key' && FITS_BLOCK.test(node.value)) node.type = 'BLOCK_LITERAL';
      // Left to itself the library writes `yes` bare, which kubectl takes for true.
      else if (!(blocks ? READABLE : HARMLESS).test(node.value) || resolvePlain(node.value) !== node.value)
        node.type = 'QUOTE_DOUBLE';
    },
  });
  return escapeForYaml(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

// `helm template` has no cluster: its `lookup` finds nothing, its APIs include dropped ones, and its revision is 1. Helm
// could be given a server to ask, but Helm 4 then also validates every object there. So a chart's calls are rewritten to
// read a table that comes with the run. A call that the table cannot answer fails the run with its question, and the run
// is repeated with the answer. Helm then needs no network, and its output depends on nothing but its input.
import { canonicalJson, isJsonObject, sha256, type Json, type JsonObject } from '../../lib/json.js';

export interface ChartQuestion {
  kind: 'lookup' | 'tpl';
  /** The four arguments of a `lookup`, or the text that `tpl` is about to render, in base64. */
  key: string;
  /** A digest of the two, which the table computes too. */
  id: string;
}

export interface ChartAnswer {
  question: ChartQuestion;
  /** What the lookup found, in TOML, or the rewritten text for `tpl`. In base64, so that no template can be in it. */
  encoded: string;
}

/** Helm refuses a chart with a file of more than 5 MiB, so an answer is cut into parts. */
const PART_LENGTH = 1024 * 1024;

/** Every alternative is linear. A string or a comment that never ends takes the rest, and Helm then rejects it. */
const TOKEN = /"(?:[^"\\\n]|\\.)*"?|`[^`]*`?|'(?:[^'\\\n]|\\.)*'?|\/\*[^]*?(?:\*\/|$)|\s+(?:-\}\})?|\}\}|[\w$.]+|[^]/y;

/** What ends the command, once its function has been replaced by `list`. That also takes a piped last argument. */
const ENDINGS = new Map([
  ['lookup', ' | include "outfitter.lookup" | fromToml'],
  ['tpl', ' | include "outfitter.tpl"'],
]);

const QUESTION = /outfitter-asks-(lookup|tpl):([A-Za-z\d+/=]*);/;

/** Helm executes the template with the deepest path first. */
const FIRST_TEMPLATE = `templates/${'z/'.repeat(60)}outfitter.yaml`;

/** Lines keep their numbers. `inTpl` extends the rewrite to the texts that the template gives to `tpl`. */
export function rewriteTemplate(text: string, inTpl: boolean): string {
  if (!(inTpl ? /\b(lookup|APIVersions|tpl)\b/ : /\b(lookup|APIVersions)\b/).test(text)) return text;
  let result = '';
  let at = 0;
  for (let open = text.indexOf('{{'); open !== -1; open = text.indexOf('{{', at)) {
    const action = rewriteAction(text, open + 2, inTpl);
    result += text.slice(at, open + 2) + action.text;
    at = action.end;
  }
  return result + text.slice(at);
}

function rewriteAction(source: string, start: number, inTpl: boolean): { text: string; end: number } {
  const tokens = new RegExp(TOKEN);
  const out: string[] = [];
  const levels = [{ opensAt: 0, ending: '' }];
  let closed = { opensAt: 0, at: -1 };
  tokens.lastIndex = start;
  for (let match = tokens.exec(source); match; match = tokens.exec(source)) {
    const [token] = match;
    const level = levels.at(-1) ?? { opensAt: 0, ending: '' };
    const isEnd = /^(\s+-)?\}\}$/.test(token);
    if (isEnd || token === '|' || token === ')') {
      out.push(level.ending && `${level.ending} `, token);
      level.ending = '';
      if (isEnd) return { text: out.join(''), end: tokens.lastIndex };
      if (token === ')') closed = { opensAt: levels.pop()?.opensAt ?? 0, at: out.length };
    } else if (token === '(') levels.push({ opensAt: out.push(token) - 1, ending: '' });
    else if (token === 'lookup' || (token === 'tpl' && inTpl)) {
      out.push('list');
      level.ending = ENDINGS.get(token) ?? '';
    } else if (/^[\w$.]*\.APIVersions(\.Has)?$/.test(token)) {
      // A field may follow a parenthesis, as in `(.Capabilities).APIVersions`.
      const holder = closed.at === out.length && token.startsWith('.') ? out.splice(closed.opensAt).join('') : '';
      out.push(servedApis(holder + token));
    } else out.push(token);
  }
  return { text: source.slice(start), end: source.length };
}

/** `--api-versions` appends to Helm's built-in list, and a slice of that list keeps its method `Has`. */
function servedApis(operand: string): string {
  const list = operand.replace(/\.Has$/, '');
  if (/\.Values\b/.test(list) || (list === operand && !list.includes('Capabilities'))) return operand;
  const again = list.replace(/\s*\n\s*/g, ' ');
  return `(slice ${list} (sub (len ${again}) (include "outfitter.apis" 0)))${operand.slice(list.length)}`;
}

/** The templates that a rewritten chart needs for one run, by path. `apis` is how many `--api-versions` it gets. */
export function tableTemplates(revision: number, apis: number, answers: readonly ChartAnswer[]): [string, string][] {
  const ids = answers.map(({ question }) => `"${question.id}"`).join(' ');
  const answer = 'include (print "outfitter." $id) 0 | b64dec';
  const ask = (kind: ChartQuestion['kind'], question: string, ifAnswered: string): string =>
    `{{ $key := b64enc ${question} }}{{ $id := sha256sum (print "${kind}" $key) }}` +
    `{{ if has $id (list ${ids}) }}${ifAnswered}` +
    `{{ else }}{{ fail (print "outfitter-asks-${kind}:" $key ";") }}{{ end }}`;
  const tpl = ask('tpl', '$text', `{{ $text = ${answer} }}`);
  const definitions = {
    apis: `${apis}`,
    lookup: ask('lookup', '(join "\\n" .)', `{{ ${answer} }}`),
    tpl: `{{ $text := first . }}{{ if regexMatch "lookup|APIVersions|tpl " $text }}${tpl}{{ end }}{{ tpl $text (last .) }}`,
    ...Object.fromEntries(answers.flatMap(answerDefinitions)),
  };
  return [
    [FIRST_TEMPLATE, `{{ $_ := set .Release "Revision" ${revision} }}`],
    ...Object.entries(definitions).map(([name, body]): [string, string] => [
      `templates/_outfitter-${name}.tpl`,
      `{{ define "outfitter.${name}" }}${body}{{ end }}`,
    ]),
  ];
}

/** The names and bodies of a template for each part of the answer, and of the template that joins them. */
function answerDefinitions({ question, encoded }: ChartAnswer): [string, string][] {
  const parts: [string, string][] = [];
  for (let start = 0; start < encoded.length; start += PART_LENGTH)
    parts.push([`${question.id}.${parts.length}`, encoded.slice(start, start + PART_LENGTH)]);
  const joined = parts.map(([name]) => `{{ template "outfitter.${name}" }}`).join('');
  return [[question.id, joined], ...parts];
}

/** The question that has failed a run, if one has. */
export function questionIn(error: string): ChartQuestion | undefined {
  const [, kind, key = ''] = QUESTION.exec(error) ?? [];
  return kind ? { kind: kind as ChartQuestion['kind'], key, id: sha256(kind + key) } : undefined;
}

export function lookupArguments({ key }: ChartQuestion): string[] {
  return Buffer.from(key, 'base64').toString().split('\n');
}

export function tplAnswer(question: ChartQuestion): ChartAnswer {
  const rewritten = rewriteTemplate(Buffer.from(question.key, 'base64').toString('latin1'), true);
  return { question, encoded: Buffer.from(rewritten, 'latin1').toString('base64') };
}

/** In TOML, since `fromJson` and `fromYaml` would turn integers into floats. Nothing found is an empty text. */
export function lookupAnswer(question: ChartQuestion, found: JsonObject): ChartAnswer {
  return { question, encoded: Buffer.from(pairsOf(found).join('\n')).toString('base64') };
}

export function foundSomething(answers: readonly ChartAnswer[]): boolean {
  return answers.some(({ question, encoded }) => question.kind === 'lookup' && encoded !== '');
}

/** TOML has no null. To a template, a missing key is the same. */
function pairsOf(object: JsonObject): string[] {
  return Object.entries(object).flatMap(([key, value]) => (value === null ? [] : `${toml(key)} = ${toml(value)}`));
}

function toml(value: Json): string {
  if (Array.isArray(value)) return `[${value.flatMap((item) => (item === null ? [] : toml(item))).join(', ')}]`;
  if (isJsonObject(value)) return `{ ${pairsOf(value).join(', ')} }`;
  // TOML forbids the one control character that JSON leaves as it is.
  return typeof value === 'string' ? canonicalJson(value).replaceAll('\x7f', '\\u007f') : String(value);
}

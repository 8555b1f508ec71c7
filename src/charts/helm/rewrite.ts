// `helm template` has no cluster: its `lookup` finds nothing, its APIs include dropped ones, and its revision is 1. Helm
// could be given a server to ask, but Helm 4 then also validates every object there. So a chart's calls are rewritten to
// read a table that comes with the run. A call that the table cannot answer fails the run with its question, and the run
// is repeated with the answer. Helm then needs no network, and its output depends on nothing but its input.
import { canonicalJson, isJsonObject, sha256, type Json, type JsonObject } from '../../lib/json.js';

export interface ChartQuestion {
  kind: 'lookup' | 'tpl';
  /** The four arguments of a `lookup`, or the text that `tpl` is about to render, in base64. */
  key: string;
  /** A digest of `kind` and `key`, which the table computes too. */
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

/**
 * `lookup` and `tpl` are replaced by `list`, which collects their arguments, a piped last one included. These texts end
 * such a command, and hand the list to the table.
 */
const ENDINGS = new Map([
  ['lookup', ' | include "outfitter.lookup" | fromToml'],
  ['tpl', ' | include "outfitter.tpl"'],
]);

/** It stands for an unsteady function, whatever arguments follow. */
const FAILING_CALL = 'fail';

const END_OF_ACTION = /^(\s+-)?\}\}$/;
const API_VERSIONS_FIELD = /^[\w$.]*\.APIVersions(\.Has)?$/;
const QUESTION = /outfitter-asks-(lookup|tpl):([A-Za-z\d+/=]*);/;

/** Helm executes the template with the deepest path first. */
const FIRST_TEMPLATE = `templates/${'z/'.repeat(60)}outfitter.yaml`;

/**
 * The functions whose result may differ between two runs: by chance, by the clock, or by the order of a map. The pattern
 * is for Go's regular expressions too.
 */
const UNSTEADY =
  'rand[A-Z][A-Za-z]*|gen[A-Z][A-Za-z]*|uuid[a-z0-9]*|shuffle|bcrypt|htpasswd|encryptAES|getHostByName|' +
  'now|ago|date[A-Za-z_]*|htmlDate[A-Za-z]*|durationRound|keys|values';
const UNSTEADY_CALL = new RegExp(`^(${UNSTEADY})(\\.|$)`);

export interface RewriteOptions {
  /** The rewrite extends to the texts that the template gives to `tpl`. */
  inTpl: boolean;
  /**
   * The run fails if it calls an unsteady function, or gives `tpl` a text that may. So a run that succeeds has generated
   * nothing.
   */
  steadyOnly?: boolean;
}

/** No line changes its number. */
export function rewriteTemplate(text: string, options: RewriteOptions): string {
  let result = '';
  let at = 0;
  for (let open = text.indexOf('{{'); open !== -1; open = text.indexOf('{{', at)) {
    const action = rewriteAction(text, open + 2, options);
    result += text.slice(at, open + 2) + action.text;
    at = action.end;
  }
  return result + text.slice(at);
}

/** Rewrites the action that begins at `start`, just after its `{{`. An action that never ends is left as it is. */
function rewriteAction(source: string, start: number, options: RewriteOptions): { text: string; end: number } {
  const { inTpl, steadyOnly } = options;
  const tokens = new RegExp(TOKEN);
  const action = new ActionWriter();
  tokens.lastIndex = start;
  for (let match = tokens.exec(source); match; match = tokens.exec(source)) {
    const [token] = match;
    if (END_OF_ACTION.test(token)) {
      action.endCommand(token);
      return { text: action.text, end: tokens.lastIndex };
    }
    if (token === '|') action.endCommand(token);
    else if (token === '(') action.openParenthesis();
    else if (token === ')') action.closeParenthesis();
    else if (token === 'lookup' || (token === 'tpl' && (inTpl || steadyOnly))) action.replaceCall(token);
    else if (steadyOnly && UNSTEADY_CALL.test(token)) action.copy(FAILING_CALL);
    else if (API_VERSIONS_FIELD.test(token)) action.replaceApiVersions(token);
    else action.copy(token);
  }
  return { text: source.slice(start), end: source.length };
}

/** The action itself, or a parenthesis in it. */
interface Pipeline {
  /** The index of its first token in the output. */
  opensAt: number;
  /** What is to be written when its current command ends. */
  ending: string;
}

/** Writes one rewritten action, token by token. */
class ActionWriter {
  private readonly output: string[] = [];
  /** The pipelines that are open, the innermost last. A stray `)` can leave none. */
  private readonly pipelines: Pipeline[] = [{ opensAt: 0, ending: '' }];
  private lastParenthesis = { opensAt: 0, endsAt: -1 };

  get text(): string {
    return this.output.join('');
  }

  copy(token: string): void {
    this.output.push(token);
  }

  endCommand(token: string): void {
    const pipeline = this.pipelines.at(-1);
    if (pipeline?.ending) {
      this.output.push(`${pipeline.ending} `);
      pipeline.ending = '';
    }
    this.output.push(token);
  }

  openParenthesis(): void {
    this.pipelines.push({ opensAt: this.output.length, ending: '' });
    this.output.push('(');
  }

  closeParenthesis(): void {
    this.endCommand(')');
    this.lastParenthesis = { opensAt: this.pipelines.pop()?.opensAt ?? 0, endsAt: this.output.length };
  }

  replaceCall(name: string): void {
    this.output.push('list');
    const pipeline = this.pipelines.at(-1);
    if (pipeline) pipeline.ending = ENDINGS.get(name) ?? '';
  }

  /** The field may be that of a parenthesis, as in `(.Capabilities).APIVersions`, which is then part of the operand. */
  replaceApiVersions(field: string): void {
    const { opensAt, endsAt } = this.lastParenthesis;
    const followsParenthesis = endsAt === this.output.length && field.startsWith('.');
    const parenthesis = followsParenthesis ? this.output.splice(opensAt).join('') : '';
    this.output.push(servedApis(parenthesis + field));
  }
}

/** Cuts Helm's built-in APIs off the list, to which `--api-versions` appends. A slice still has the method `Has`. */
function servedApis(operand: string): string {
  const list = operand.replace(/\.Has$/, '');
  if (/\.Values\b/.test(list) || (list === operand && !list.includes('Capabilities'))) return operand;
  const again = list.replace(/\s*\n\s*/g, ' ');
  return `(slice ${list} (sub (len ${again}) (include "outfitter.apis" 0)))${operand.slice(list.length)}`;
}

/** The templates that a rewritten chart needs for one run, by path. `apis` is how many `--api-versions` it gets. */
export function tableTemplates(
  revision: number,
  apis: number,
  answers: readonly ChartAnswer[],
  { inTpl, steadyOnly }: RewriteOptions,
): [string, string][] {
  const ids = answers.map(({ question }) => `"${question.id}"`).join(' ');
  const answer = 'include (print "outfitter." $id) 0 | b64dec';
  const ask = (kind: ChartQuestion['kind'], question: string, ifAnswered: string): string =>
    `{{ $key := b64enc ${question} }}{{ $id := sha256sum (print "${kind}" $key) }}` +
    `{{ if has $id (list ${ids}) }}${ifAnswered}` +
    `{{ else }}{{ fail (print "outfitter-asks-${kind}:" $key ";") }}{{ end }}`;
  const rewriteText = `{{ if regexMatch "lookup|APIVersions|tpl " $text }}${ask('tpl', '$text', `{{ $text = ${answer} }}`)}{{ end }}`;
  const refuseUnsteady = `{{ if regexMatch \`(?s)\\{\\{.*\\b(${UNSTEADY}|tpl)\\b\` $text }}{{ fail "unsteady" }}{{ end }}`;
  const beforeTpl = (steadyOnly ? refuseUnsteady : '') + (inTpl ? rewriteText : '');
  const definitions = {
    apis: `${apis}`,
    lookup: ask('lookup', '(join "\\n" .)', `{{ ${answer} }}`),
    tpl: `{{ $text := first . }}${beforeTpl}{{ tpl $text (last .) }}`,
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
  const rewritten = rewriteTemplate(Buffer.from(question.key, 'base64').toString('latin1'), { inTpl: true });
  return { question, encoded: Buffer.from(rewritten, 'latin1').toString('base64') };
}

/** The answer is in TOML, since `fromJson` and `fromYaml` would turn integers into floats. Nothing found is an empty text. */
export function lookupAnswer(question: ChartQuestion, found: JsonObject): ChartAnswer {
  return { question, encoded: Buffer.from(tomlPairs(found).join('\n')).toString('base64') };
}

export function foundSomething(answers: readonly ChartAnswer[]): boolean {
  return answers.some(({ question, encoded }) => question.kind === 'lookup' && encoded !== '');
}

/** TOML has no null. To a template, a missing key is the same. */
function tomlPairs(object: JsonObject): string[] {
  const entries = Object.entries(object).filter(([, value]) => value !== null);
  return entries.map(([key, value]) => `${toml(key)} = ${toml(value)}`);
}

function toml(value: Json): string {
  if (Array.isArray(value)) {
    const items = value.filter((item) => item !== null);
    return `[${items.map(toml).join(', ')}]`;
  }
  if (isJsonObject(value)) return `{ ${tomlPairs(value).join(', ')} }`;
  // TOML forbids the one control character that JSON leaves as it is.
  return typeof value === 'string' ? canonicalJson(value).replaceAll('\x7f', '\\u007f') : String(value);
}

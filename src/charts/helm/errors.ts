// Hides secrets in Helm's errors. A chart can decode, cut or reformat a value before Helm prints it, so a search for the
// secret would miss it. Instead all of the text is hidden but what is known to come from Helm itself or the chart's files.
import { isJsonObject, parseJson } from '../../lib/json.js';
import { HIDDEN, splitIntoWords, WORD } from '../../manifests/redact.js';

const TYPE = '(?:null|bool|boolean|string|number|integer|array|object)';
const GO_TYPE = String.raw`(?:\[\]|map\[string\])*(?:interface \{\}|string|bool|float64|int64|int)`;
const NUMBER = String.raw`-?\d[\d,.]{0,30}`;
const QUOTED = String.raw`'(?:[^'\\]|\\.)*'`;
const LIST = `(?<quoted>${QUOTED}(?:, ${QUOTED})*)`;

/**
 * What Helm and its libraries say. A match is shown except for its named groups: of `path`, `words` and `quoted` only the parts
 * that are known names, and of `value` nothing.
 */
const PHRASES = [
  // Templates
  String.raw`(?<path>[\w.-]+/(?:[\w.-]+/)*(?:templates|crds)/[\w./-]+)(?::\d+){0,2}`,
  String.raw`(?:execution|parse) error (?:at|in)|template:(?: gotpl(?::\d+){1,2})?`,
  String.raw`(?<=:\d+\): )(?<words>[\w.-]+)(?=: |$)`,
  String.raw`executing "(?:gotpl|(?<path>[^"]*))" at <(?<words>.{0,300}?)>(?=:)`,
  String.raw`error calling (?<words>\w+)`,
  String.raw`function "(?<words>\w+)" not defined`,
  String.raw`nil pointer evaluating ${GO_TYPE}\.(?<words>\w+)`,
  String.raw`can't evaluate field (?<words>\w+) in type ${GO_TYPE}`,
  String.raw`wrong type for value; expected ${GO_TYPE}; got ${GO_TYPE}|invalid value; expected ${GO_TYPE}`,
  String.raw`wrong number of args for (?<words>\w+): want (?:at least )?\d+ got \d+`,
  String.raw`no template "(?<words>[^"]*)" associated with template "gotpl"`,
  `range can't iterate over|index out of range|index of (?:untyped nil|nil pointer)|len of nil pointer`,
  `incompatible types for comparison|invalid type for comparison|unclosed action|unterminated quoted string`,
  `cannot parse template|error during tpl function execution for|unexpected EOF`,
  // Functions
  `[Ii]nvalid [Ss]emantic [Vv]ersion|improper constraint|illegal base(?:32|64) data|error parsing regexp`,
  `invalid character(?= ')|looking for beginning of (?:value|object key string)|unexpected end of JSON input`,
  `unable to (?:parse url|decode base64 \\w{3,11})|error parsing (?:certificate|private key|ip)`,
  // YAML
  String.raw`YAML parse error on|error converting YAML to JSON|yaml:(?: line \d+)?`,
  `(?:mapping (?:values|keys)|block sequence entries) are not allowed in this context`,
  String.raw`(?:did|could) not find expected (?:key|node content|'-' indicator|':'|',' or '[\]}]'|comment or line break)`,
  `found (?:character that cannot start any token|unexpected end of stream|unknown escape character)`,
  `control characters are not allowed|invalid map key|unknown anchor|(?<=' )referenced`,
  `error unmarshaling JSON|while decoding JSON|json: cannot unmarshal ${TYPE} into Go (?:value|struct field)`,
  String.raw`of type (?:${GO_TYPE}|\w{0,7}util\.SimpleHead)|SimpleHead\.(?:metadata|kind|apiVersion)`,
  // Chart.yaml and schemas
  String.raw`chart requires kubeVersion: (?<words>.{1,80}?) which is incompatible with Kubernetes v[\d.]+`,
  String.raw`values don't meet the specifications of the schema\(s\) in the following chart\(s\):`,
  String.raw`(?<words>[\w.-]+):(?= - )`,
  `- at '(?<path>[^']*)':`,
  `validation failed|'(?:allOf|anyOf|oneOf|not)' failed|false schema|got ${TYPE}, want ${TYPE}(?: or ${TYPE})*`,
  `(?:missing propert(?:y|ies)|value must be(?: one of)?|[Dd]oes not match pattern|invalid propertyName) ${LIST}`,
  `value must be (?:one of )?(?:${NUMBER}|true|false)(?: ${NUMBER})*`,
  `additional properties ${LIST} not allowed`,
  String.raw`is not valid (?<words>[\w-]+)|items at \d+ and \d+ are equal`,
  `(?:(?:min|max)(?:Length|Items|Properties|imum)|exclusiveM(?:in|ax)imum|multipleOf): got (?<value>.{1,40}?), want ${NUMBER}`,
  // Schemas, before Helm 3.18.5
  String.raw`- (?:\(root\)|(?<words>[\w.-]+)):(?= )`,
  String.raw`(?<words>[\w.-]+) (?:is required|must be one of the following)`,
  String.raw`Additional property (?<words>\S+) is not allowed|Invalid type\. Expected: ${TYPE}, given: ${TYPE}`,
  `(?:String length must|Must) be (?:less|greater) than (?:or equal to )?${NUMBER}`,
].map((phrase) => new RegExp(String.raw`(?<![\w./-])(?:${phrase})(?!\w)`, 'dg'));

const PARTS: Record<string, RegExp> = { path: /[^/]+/g, words: WORD, quoted: /(?<=(?:^|, )')(?:[^'\\]|\\.)+/g };

const PUNCTUATION = /^[ "'<>()[\]{}|:;,.=]{0,8}$/;
const MAX_TEXT = 4000;

/** Helm's error without anything that could have come from a value. `names` are known from elsewhere than the chart. */
export function safeHelmError(error: string, chart: ChartText, names: readonly string[]): string {
  const text = error.slice(0, MAX_TEXT);
  const otherNames = new Set(names);
  const isName = (name: string): boolean => chart.names.has(name) || otherNames.has(name);
  // The mask has a 1 for each character of the text that may be shown.
  const mask = new Uint8Array(text.length);
  showKnownPhrases(mask, text, isName);
  showChartWords(mask, text, chart);
  return applyMask(mask, text) + (error.length > MAX_TEXT ? '...' : '');
}

type IsName = (name: string) => boolean;

function showKnownPhrases(mask: Uint8Array, text: string, isName: IsName): void {
  for (const match of PHRASES.flatMap((phrase) => [...text.matchAll(phrase)])) {
    for (const [offset, isShown] of maskOfPhrase(match, isName).entries()) {
      if (isShown) mask[match.index + offset] = 1;
    }
  }
}

/** Shows all of a phrase but the unknown parts of its named groups. */
function maskOfPhrase(match: RegExpExecArray, isName: IsName): Uint8Array {
  const mask = new Uint8Array(match[0].length).fill(1);
  for (const [group, content = ''] of Object.entries<string | undefined>(match.groups ?? {})) {
    const start = (match.indices?.groups?.[group]?.[0] ?? 0) - match.index;
    for (const { 0: part, index } of content.matchAll(PARTS[group] ?? /.+/g)) {
      if (!isKnownPart(part, group, isName)) mask.fill(0, start + index, start + index + part.length);
    }
  }
  return mask;
}

function isKnownPart(part: string, group: string, isName: IsName): boolean {
  if (group === 'value') return false;
  if (group === 'quoted') return isName(part.replace(/\\(.)/g, '$1'));
  if (group === 'path') return /^\d\d?$/.test(part) || isName(part.replaceAll('~1', '/'));
  return isName(part) || part.split('.').every((step) => step === '' || (isName(step) && !/^\d/.test(step)));
}

/** One word of the chart's proves nothing, since a password may be a word. Two in a row are the chart's text. */
function showChartWords(mask: Uint8Array, text: string, chart: ChartText): void {
  const words = [...text.matchAll(WORD)].filter(([word]) => word !== '.');
  for (const [at, second] of words.entries()) {
    const first = words[at - 1];
    if (!first || !chart.pairs.has(pairKey(first[0], second[0]))) continue;
    for (const { 0: word, index } of [first, second]) mask.fill(1, index, index + word.length);
  }
}

function applyMask(mask: Uint8Array, text: string): string {
  const parts = [...mask.join('').matchAll(/1+|0+/g)].map(({ 0: run, index }) => {
    const part = text.slice(index, index + run.length);
    return run.startsWith('1') || PUNCTUATION.test(part) ? part : hide(part);
  });
  return parts.join('');
}

/** Hides `part`, but for the punctuation that joins it to the text around it. */
function hide(part: string): string {
  const [before = ''] = /^(?:[")>]{0,2}[:,]? ["'(]?)?/.exec(part) ?? [];
  const [after = ''] = /(?:["')]?[:,]? )?$/.exec(part.slice(before.length)) ?? [];
  const closing = after === '' && /["']$/.test(before) && part.endsWith(before.slice(-1)) ? before.slice(-1) : '';
  return before + HIDDEN + after + closing;
}

/** What appears literally in a chart's own files, and so is no secret. */
export interface ChartText {
  /** The words of its templates and values, the strings of its schemas, and the steps of its paths. */
  names: ReadonlySet<string>;
  /** Each two words that follow each other in a template, by `pairKey`. */
  pairs: ReadonlySet<string>;
}

/** How much of a chart is read, since that happens on the main thread. The rest counts as unknown. */
const MAX_BYTES = 4 * 1024 * 1024;

const TEMPLATE = /(^|\/)templates\//;
const SCHEMA = /(^|\/)values\.schema\.json$/;
const SETTINGS = /(^|\/)(Chart|requirements|values)\.yaml$/;
const ESCAPE_OR_VERB = /\\[nt]|%[-+#\d.]{0,5}[a-zA-Z]/g;

export function readChartText(files: ReadonlyMap<string, Buffer>): ChartText {
  const names = new Set([...files.keys()].flatMap((path) => path.split('/')));
  const pairs = new Set<string>();
  let left = MAX_BYTES;
  const takeTexts = (pattern: RegExp): string[] => {
    const texts: string[] = [];
    for (const [path, content] of files) {
      if (!pattern.test(path) || content.length > left) continue;
      left -= content.length;
      texts.push(content.toString());
    }
    return texts;
  };
  const addWords = (words: string[]): void => {
    for (const word of words) for (const name of [word, ...word.split('.')]) names.add(name);
  };
  for (const text of takeTexts(SCHEMA)) for (const name of collectStrings(parseJson(text))) names.add(name);
  for (const text of takeTexts(TEMPLATE)) {
    const words = splitIntoWords(text.replace(ESCAPE_OR_VERB, ' ')).filter((word) => word !== '.');
    addWords(words);
    words.forEach((word, at) => pairs.add(pairKey(words[at - 1] ?? '', word)));
  }
  for (const text of takeTexts(SETTINGS)) addWords(splitIntoWords(text));
  return { names, pairs };
}

function pairKey(first: string, second: string): string {
  return `${first} ${second}`;
}

/** Every key and every string in a schema. It walks without recursion, since a schema may be nested deeply. */
function collectStrings(schema: unknown): string[] {
  const parts = [schema];
  for (const part of parts) {
    if (isJsonObject(part)) for (const [key, value] of Object.entries(part)) parts.push(key, value);
    else if (Array.isArray(part)) for (const item of part) parts.push(item);
  }
  return parts.filter((part) => typeof part === 'string');
}

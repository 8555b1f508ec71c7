// Converts the Go templates of the Helm add-on provider to Handlebars.
import { InputError } from '../manifests/errors.js';
import { countNewlines } from '../manifests/text.js';

/** Maps each path under the Helm add-on provider's `.Cluster` to its field in our templates' `cluster`. */
const CLUSTER_FIELDS: Record<string, string> = {
  'metadata.name': 'name',
  'metadata.namespace': 'namespace',
  'metadata.labels': 'labels',
  'metadata.annotations': 'annotations',
  'spec.clusterNetwork.pods.cidrBlocks': 'podCIDRs',
  'spec.clusterNetwork.services.cidrBlocks': 'serviceCIDRs',
  'spec.clusterNetwork.serviceDomain': 'serviceDomain',
  'spec.controlPlaneEndpoint': 'endpoint',
  'spec.infrastructureRef.kind': 'infrastructureKind',
};

const PROVIDERS: Record<string, string> = { InfraCluster: 'infrastructure', ControlPlane: 'controlPlane' };

/** Go's functions of one argument that have a helper of the same name and meaning. */
const UNARY_FUNCTIONS = ['quote', 'b64enc', 'b64dec', 'toJson', 'not', 'upper', 'lower', 'trim'];

/** Converts a call of any other Go function that has an equivalent helper. The arguments come in Go's order. */
const FUNCTIONS: Record<string, (args: string[]) => string[] | undefined> = {
  and: (args) => ['and', ...args],
  or: (args) => ['or', ...args],
  eq: (args) => (args.length === 2 ? ['eq', ...args] : undefined),
  hasKey: (args) => (args.length === 2 ? ['hasKey', ...args] : undefined),
  ne: (args) => (args.length === 2 ? ['not', `(eq ${args.join(' ')})`] : undefined),
  join: (args) => (args.length === 2 ? ['join', ...args.toReversed()] : undefined),
  default: (args) => (args.length === 2 ? ['default', ...args.toReversed()] : undefined),
  contains: (args) => (args.length === 2 ? withSubjectFirst('contains', args) : undefined),
  replace: (args) => (args.length === 3 ? withSubjectFirst('replace', args) : undefined),
};

const LITERAL = /^("[^\\]*"|-?\d+|true|false)$/;
const LIST = /^(@root\.)?cluster\.(pod|service)CIDRs$/;
const MAP = /^(@root\.)?cluster\.(labels|annotations|endpoint)$/;

/** An expression that gives a label's or an annotation's text. */
const FREE_TEXT = /^((default|lookup|b64dec|upper|lower|trim|replace) \(?)*(@root\.)?cluster\.(labels|annotations)\b/;

const ACTION = /\{\{(-\s)?(.*?)(\s-)?\}\}/gs;
const TOKEN = /"(?:[^"\\]|\\.)*"|:=|[(),|]|[^\s(),|"]+/g;

interface OpenBlock {
  name: 'if' | 'each' | 'with';
  variables: string[];
}

/** One `{{ }}` of a Go template. */
interface GoAction {
  /** The text between the braces, without the trim markers. */
  text: string;
  trimsLeft: boolean;
  trimsRight: boolean;
  /** The template's text before and after the action. */
  before: string;
  after: string;
}

/** Converts a HelmChartProxy's Go template to Handlebars. An action that has no counterpart stays, marked TODO. */
export function fromGoTemplate(source: string): { template: string; obstacles: string[] } {
  const blocks: OpenBlock[] = [];
  const obstacles: string[] = [];
  const converted = source.replace(
    ACTION,
    (written, left: string | undefined, inner: string, right: string | undefined, offset: number) => {
      const action: GoAction = {
        text: inner.trim(),
        trimsLeft: Boolean(left),
        trimsRight: Boolean(right),
        before: source.slice(0, offset),
        after: source.slice(offset + written.length),
      };
      try {
        return convertAction(action, blocks);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        obstacles.push(`valuesTemplate, line ${countNewlines(action.before) + 1}: ${written}: ${error.message}`);
        return `{{TODO ${action.text} }}`;
      }
    },
  );
  if (blocks.length > 0) obstacles.push('valuesTemplate: a block has no {{ end }}');
  // Handlebars would read a brace beside an action as part of the tag.
  if (/\{\{\{|\}\}\}|\\\{\{/.test(converted))
    obstacles.push('valuesTemplate: an action stands right beside a brace or a backslash');
  return { template: converted, obstacles };
}

function convertAction({ text, trimsLeft, trimsRight, before, after }: GoAction, blocks: OpenBlock[]): string {
  const statement = convertStatement(text, blocks);
  const isAloneOnLine = /(^|\n)[ \t]*$/.test(before) && /^[ \t]*(\n|$)/.test(after);
  const isBlockTagOrComment = /^([#/!]|else\b)/.test(statement);
  if (isAloneOnLine && isBlockTagOrComment) {
    if (trimsLeft && trimsRight) unsupported('it joins two lines');
    // Handlebars already removes the line of a standalone block tag, so Go's trim marker is not needed.
    return `{{${statement}}}`;
  }

  const tag = (content: string): string => `{{${trimsLeft ? '~' : ''}${content}${trimsRight ? '~' : ''}}}`;
  // Go prints a list in brackets.
  if (LIST.test(statement)) return `[${tag(`join ${statement} " "`)}]`;
  if (MAP.test(statement)) unsupported('it prints a map');
  // Go's output is parsed as YAML, so there a label "false" becomes a boolean.
  if (isWholeYamlValue(before, after) && FREE_TEXT.test(statement)) {
    const argument = /\s/.test(statement) ? `(${statement})` : statement;
    return tag(`fromYaml ${argument}`);
  }
  return tag(statement);
}

function isWholeYamlValue(before: string, after: string): boolean {
  return /(: +|(^|\n) *- +)$/.test(before) && /^ *( #.*)?(\r?\n|$)/.test(after);
}

/** Converts the text of an action, and opens or closes a block if the action does. */
function convertStatement(text: string, blocks: OpenBlock[]): string {
  if (text.startsWith('/*')) return '!';
  const [keyword = '', ...rest]: string[] = text.match(TOKEN) ?? [];
  switch (keyword) {
    case 'if':
    case 'with':
      return openBlock(keyword, rest, blocks);
    case 'range':
      return openBlock('each', rest, blocks);
    case 'else':
      return convertElse(rest, blocks);
    case 'end':
      return `/${blocks.pop()?.name ?? unsupported('it closes nothing')}`;
    default:
      return convertPipeline([keyword, ...rest], blocks).replace(/^\((.*)\)$/s, '$1');
  }
}

function convertElse([next, ...condition]: string[], blocks: OpenBlock[]): string {
  if (next === undefined) return 'else';
  return next === 'if' ? `else if ${convertPipeline(condition, blocks)}` : unsupported();
}

function openBlock(name: OpenBlock['name'], tokens: string[], blocks: OpenBlock[]): string {
  const assignment = tokens.indexOf(':=');
  const variables = tokens.slice(0, Math.max(assignment, 0)).filter((token) => token !== ',');
  // The block is open even if its subject is not converted, so that its end closes it.
  blocks.push({ name, variables });
  const subject = convertPipeline(tokens.slice(assignment + 1), blocks.slice(0, -1));
  if (name === 'if' && variables.length > 0) unsupported();
  // Go's `with` skips a missing value, which in our templates would be an error.
  const opening = name === 'with' ? `#with (default ${subject} false)` : `#${name} ${subject}`;
  if (variables.length === 0) return opening;
  const parameters = variables.toReversed().map((variable) => variable.slice(1));
  return `${opening} as |${parameters.join(' ')}|`;
}

/** Converts a pipeline, consuming the tokens up to a closing parenthesis or the end. */
function convertPipeline(tokens: string[], blocks: OpenBlock[]): string {
  const commands: string[][] = [[]];
  for (let token = tokens.shift(); token !== undefined && token !== ')'; token = tokens.shift()) {
    const command = commands.at(-1) ?? [];
    const isFunction = command.length === 0 && /^[a-z]\w*$/i.test(token) && !/^(true|false)$/.test(token);
    if (token === '|') commands.push([]);
    else if (token === '(') command.push(convertPipeline(tokens, blocks));
    else command.push(isFunction ? `!${token}` : convertOperand(token, blocks));
  }
  // Each command's result is the last argument of the next.
  let piped: string[] = [];
  for (const [head = '', ...args] of commands) piped = [convertCommand(head, [...args, ...piped])];
  return piped.join();
}

/** Converts one command of a pipeline. `head` is an operand, or a function's name marked with a leading `!`. */
function convertCommand(head: string, args: string[]): string {
  if (!head.startsWith('!')) return head !== '' && args.length === 0 ? head : unsupported();
  const name = head.slice(1);
  if (name === 'index') return args.length > 0 ? args.reduce(convertIndex) : unsupported('index has no arguments');
  if (UNARY_FUNCTIONS.includes(name) && args.length === 1) return `(${name} ${args[0]})`;
  const parts = Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name]?.(args) : undefined;
  return parts ? `(${parts.join(' ')})` : unsupported(`${name} has no helper of the same meaning`);
}

/** Go takes the subject last. A helper whose first argument is a literal would take its arguments to be in that order. */
function withSubjectFirst(name: string, args: string[]): string[] {
  const subject = args.at(-1) ?? '';
  if (LITERAL.test(subject)) unsupported(`${name} is not converted where it looks in a literal`);
  return [name, subject, ...args.slice(0, -1)];
}

/** Converts one step of Go's `index`: to a longer path where that is possible, and otherwise to a `lookup`. */
function convertIndex(container: string, key: string): string {
  const isPath = /^[\w@]/.test(container);
  const isLiteralKey = /^("[^\]\\]*"|\d+)$/.test(key);
  return isPath && isLiteralKey ? `${container}.[${key.replaceAll('"', '')}]` : `(lookup ${container} ${key})`;
}

function convertOperand(token: string, blocks: OpenBlock[]): string {
  if (LITERAL.test(token)) return token;
  const [, variable, path = ''] = /^(\$\w*)?((?:\.\w+)*|\.)$/.exec(token) ?? unsupported();
  const steps = path.split('.').filter(Boolean);
  if (variable && variable !== '$') {
    return blocks.some(({ variables }) => variables.includes(variable))
      ? [variable.slice(1), ...steps].join('.')
      : unsupported('variables outside range and with are not converted');
  }
  const isNested = blocks.some(({ name }) => name !== 'if');
  if (isNested && !variable) return ['this', ...steps].join('.');
  return (isNested ? '@root.' : '') + fromRoot(steps);
}

function fromRoot([root = '', ...steps]: string[]): string {
  if (Object.hasOwn(PROVIDERS, root)) return [PROVIDERS[root], ...steps].join('.');
  const path = steps.join('.');
  const [theirs, ours] = Object.entries(CLUSTER_FIELDS).find(([field]) => `${path}.`.startsWith(`${field}.`)) ?? [];
  return root === 'Cluster' && theirs
    ? `cluster.${ours}${path.slice(theirs.length)}`
    : unsupported(`a template does not see .${[root, ...steps].join('.')}`);
}

function unsupported(why = 'it has no counterpart'): never {
  throw new InputError(why);
}

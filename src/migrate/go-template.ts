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
const UNARY_FUNCTIONS = ['quote', 'b64enc', 'b64dec', 'toJson', 'not'];

/** Converts a call of any other Go function that has an equivalent helper. The arguments come in Go's order. */
const FUNCTIONS: Record<string, (args: string[]) => string[] | undefined> = {
  and: (args) => ['and', ...args],
  or: (args) => ['or', ...args],
  eq: (args) => (args.length === 2 ? ['eq', ...args] : undefined),
  hasKey: (args) => (args.length === 2 ? ['hasKey', ...args] : undefined),
  ne: (args) => (args.length === 2 ? ['not', `(eq ${args.join(' ')})`] : undefined),
  join: (args) => (args.length === 2 ? ['join', ...args.toReversed()] : undefined),
  default: (args) => (args.length === 2 ? ['default', ...args.toReversed()] : undefined),
};

const LIST = /^(@root\.)?cluster\.(pod|service)CIDRs$/;
const MAP = /^(@root\.)?cluster\.(labels|annotations|endpoint)$/;

/** An expression that gives a label's or an annotation's text. */
const FREE_TEXT = /^((default|lookup|b64dec) \(?)*(@root\.)?cluster\.(labels|annotations)\b/;

const ACTION = /\{\{(-\s)?(.*?)(\s-)?\}\}/gs;
const TOKEN = /"(?:[^"\\]|\\.)*"|:=|[(),|]|[^\s(),|"]+/g;

interface Block {
  name: 'if' | 'each' | 'with';
  variables: string[];
}

/** Converts a HelmChartProxy's Go template to Handlebars. An action that has no counterpart stays, marked TODO. */
export function fromGoTemplate(source: string): { template: string; obstacles: string[] } {
  const blocks: Block[] = [];
  const obstacles: string[] = [];
  const converted = source.replace(
    ACTION,
    (action, left: string | undefined, inner: string, right: string | undefined, at: number) => {
      try {
        const ours = statement(inner.trim(), blocks);
        const isAlone =
          /(^|\n)[ \t]*$/.test(source.slice(0, at)) && /^[ \t]*(\n|$)/.test(source.slice(at + action.length));
        // Handlebars already removes the line of a standalone block tag, so Go's trim marker is not needed.
        if (isAlone && /^([#/!]|else\b)/.test(ours))
          return left && right ? unsupported('it joins two lines') : `{{${ours}}}`;
        const tag = (text: string): string => `{{${left ? '~' : ''}${text}${right ? '~' : ''}}}`;
        // Go prints a list in brackets.
        if (LIST.test(ours)) return `[${tag(`join ${ours} " "`)}]`;
        if (MAP.test(ours)) unsupported('it prints a map');
        const isWholeValue =
          /(: +|(^|\n) *- +)$/.test(source.slice(0, at)) &&
          /^ *( #.*)?(\r?\n|$)/.test(source.slice(at + action.length));
        // Go's output is parsed as YAML, so there a label "false" becomes a boolean.
        return tag(isWholeValue && FREE_TEXT.test(ours) ? `fromYaml ${/\s/.test(ours) ? `(${ours})` : ours}` : ours);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        obstacles.push(`valuesTemplate, line ${countNewlines(source.slice(0, at)) + 1}: ${action}: ${error.message}`);
        return `{{TODO ${inner.trim()} }}`;
      }
    },
  );
  if (blocks.length > 0) obstacles.push('valuesTemplate: a block has no {{ end }}');
  // Handlebars would read a brace beside an action as part of the tag.
  if (/\{\{\{|\}\}\}|\\\{\{/.test(converted))
    obstacles.push('valuesTemplate: an action stands right beside a brace or a backslash');
  return { template: converted, obstacles };
}

function statement(text: string, blocks: Block[]): string {
  if (text.startsWith('/*')) return '!';
  const [keyword, ...rest]: string[] = text.match(TOKEN) ?? [];
  if (keyword === 'end') return `/${blocks.pop()?.name ?? unsupported('it closes nothing')}`;
  if (keyword === 'else')
    return rest[0] === 'if' ? `else if ${pipeline(rest.slice(1), blocks)}` : rest.length === 0 ? 'else' : unsupported();
  if (keyword !== 'if' && keyword !== 'range' && keyword !== 'with')
    return pipeline([keyword ?? '', ...rest], blocks).replace(/^\((.*)\)$/s, '$1');
  const assigned = rest.indexOf(':=');
  const variables = rest.slice(0, Math.max(assigned, 0)).filter((token) => token !== ',');
  const name = keyword === 'range' ? 'each' : keyword;
  // The block is open even if its subject is not converted, so that its end closes it.
  blocks.push({ name, variables });
  const subject = pipeline(rest.slice(assigned + 1), blocks.slice(0, -1));
  if (keyword === 'if' && variables.length > 0) unsupported();
  // Go's `with` skips a missing value, which in our templates would be an error.
  const lenient = keyword === 'with' ? `(default ${subject} false)` : subject;
  const names = variables.toReversed().map((variable) => variable.slice(1));
  return `#${name} ${lenient}${names.length > 0 ? ` as |${names.join(' ')}|` : ''}`;
}

/** Converts a pipeline, consuming the tokens up to a closing parenthesis or the end. */
function pipeline(tokens: string[], blocks: Block[]): string {
  const commands: string[][] = [[]];
  for (let token = tokens.shift(); token !== undefined && token !== ')'; token = tokens.shift()) {
    const command = commands.at(-1) ?? [];
    const isFunction = command.length === 0 && /^[a-z]\w*$/i.test(token) && !/^(true|false)$/.test(token);
    if (token === '|') commands.push([]);
    else if (token === '(') command.push(pipeline(tokens, blocks));
    else command.push(isFunction ? `!${token}` : operand(token, blocks));
  }
  return commands.reduce<string[]>((piped, [head = '', ...args]) => [call(head, [...args, ...piped])], []).join();
}

/** Converts one command of a pipeline. `head` is an operand, or a function's name marked with a leading `!`. */
function call(head: string, args: string[]): string {
  if (!head.startsWith('!')) return head !== '' && args.length === 0 ? head : unsupported();
  const name = head.slice(1);
  if (name === 'index') {
    return args.reduce((holder, key) =>
      /^[\w@]/.test(holder) && /^("[^\]\\]*"|\d+)$/.test(key)
        ? `${holder}.[${key.replaceAll('"', '')}]`
        : `(lookup ${holder} ${key})`,
    );
  }
  if (UNARY_FUNCTIONS.includes(name) && args.length === 1) return `(${name} ${args[0]})`;
  const parts = Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name]?.(args) : undefined;
  return parts ? `(${parts.join(' ')})` : unsupported(`${name} has no helper of the same meaning`);
}

function operand(token: string, blocks: Block[]): string {
  if (/^("[^\\]*"|-?\d+|true|false)$/.test(token)) return token;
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

import { InputError } from '../render/errors.js';
import { countNewlines } from '../render/text.js';

/** The fields of a Cluster that a template's `cluster` has, as the Helm add-on provider's templates name them. */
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

/** Go's functions that have a helper of the same meaning. The arguments come in Go's order. */
const FUNCTIONS: Record<string, (args: string[]) => string[] | undefined> = {
  ...Object.fromEntries(
    ['quote', 'b64enc', 'b64dec', 'toJson', 'not'].map((name) => [
      name,
      (args: string[]) => (args.length === 1 ? [name, ...args] : undefined),
    ]),
  ),
  and: (args) => ['and', ...args],
  or: (args) => ['or', ...args],
  eq: (args) => (args.length === 2 ? ['eq', ...args] : undefined),
  ne: (args) => (args.length === 2 ? ['not', `(eq ${args.join(' ')})`] : undefined),
  join: (args) => (args.length === 2 ? ['join', ...args.toReversed()] : undefined),
  default: (args) => (args.length === 2 ? ['default', ...args.toReversed()] : undefined),
};

const ACTION = /\{\{(-\s)?(.*?)(\s-)?\}\}/gs;
const TOKEN = /"(?:[^"\\]|\\.)*"|:=|[(),|]|[^\s(),|"]+/g;

interface Block {
  name: 'if' | 'each' | 'with';
  variables: string[];
}

/** A HelmChartProxy's values template as one of ours. Throws an InputError at the first action with no counterpart. */
export function fromGoTemplate(source: string): string {
  const blocks: Block[] = [];
  const converted = source.replace(
    ACTION,
    (action, left: string | undefined, inner: string, right: string | undefined, at: number) => {
      try {
        const ours = statement(inner.trim(), blocks);
        const isAlone =
          /(^|\n)[ \t]*$/.test(source.slice(0, at)) && /^[ \t]*(\n|$)/.test(source.slice(at + action.length));
        // Handlebars by itself takes out the line of a tag that stands alone, which is what Go's dash is there for.
        if (isAlone && /^([#/!]|else\b)/.test(ours))
          return left && right ? refuse('it joins two lines') : `{{${ours}}}`;
        return `{{${left ? '~' : ''}${ours}${right ? '~' : ''}}}`;
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        throw new InputError(`${action}: ${error.message}`, countNewlines(source.slice(0, at)) + 1);
      }
    },
  );
  if (blocks.length > 0) throw new InputError('a block has no {{ end }}');
  // Handlebars would take a brace beside an action for part of it.
  if (/\{\{\{|\}\}\}|\\\{\{/.test(converted))
    throw new InputError('an action stands right beside a brace or a backslash');
  return converted;
}

function statement(text: string, blocks: Block[]): string {
  if (text.startsWith('/*')) return '!';
  const [keyword, ...rest]: string[] = text.match(TOKEN) ?? [];
  if (keyword === 'end') return `/${blocks.pop()?.name ?? refuse('it closes nothing')}`;
  if (keyword === 'else')
    return rest[0] === 'if' ? `else if ${pipeline(rest.slice(1), blocks)}` : rest.length === 0 ? 'else' : refuse();
  if (keyword !== 'if' && keyword !== 'range' && keyword !== 'with')
    return pipeline([keyword ?? '', ...rest], blocks).replace(/^\((.*)\)$/s, '$1');
  const assigned = rest.indexOf(':=');
  const variables = rest.slice(0, Math.max(assigned, 0)).filter((token) => token !== ',');
  const subject = pipeline(rest.slice(assigned + 1), blocks);
  if (keyword === 'if' && variables.length > 0) refuse();
  const name = keyword === 'range' ? 'each' : keyword;
  blocks.push({ name, variables });
  // Go passes over what is missing, and Outfitter calls that an error.
  const lenient = keyword === 'with' ? `(default ${subject} false)` : subject;
  const names = variables.toReversed().map((variable) => variable.slice(1));
  return `#${name} ${lenient}${names.length > 0 ? ` as |${names.join(' ')}|` : ''}`;
}

/** Takes tokens up to a closing bracket, or all of them. */
function pipeline(tokens: string[], blocks: Block[]): string {
  const commands: string[][] = [[]];
  for (let token = tokens.shift(); token !== undefined && token !== ')'; token = tokens.shift()) {
    const command = commands.at(-1) ?? [];
    if (token === '|') commands.push([]);
    else if (token === '(') command.push(pipeline(tokens, blocks));
    else
      command.push(
        command.length === 0 && /^[a-z]\w*$/i.test(token) && !/^(true|false)$/.test(token)
          ? `!${token}`
          : operand(token, blocks),
      );
  }
  return commands.reduce<string[]>((piped, [head = '', ...args]) => [call(head, [...args, ...piped])], []).join();
}

/** A function's name has `!` before it. */
function call(head: string, args: string[]): string {
  if (!head.startsWith('!')) return head !== '' && args.length === 0 ? head : refuse();
  const name = head.slice(1);
  if (name === 'index') {
    return args.reduce((holder, key) =>
      /^[\w@]/.test(holder) && /^("[^\]\\]*"|\d+)$/.test(key)
        ? `${holder}.[${key.replaceAll('"', '')}]`
        : `(lookup ${holder} ${key})`,
    );
  }
  const parts = Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name]?.(args) : undefined;
  return parts ? `(${parts.join(' ')})` : refuse(`${name} has no helper of the same meaning`);
}

function operand(token: string, blocks: Block[]): string {
  if (/^("[^\\]*"|-?\d+|true|false)$/.test(token)) return token;
  const [, variable, path = ''] = /^(\$\w*)?((?:\.\w+)*|\.)$/.exec(token) ?? refuse();
  const steps = path.split('.').filter(Boolean);
  if (variable && variable !== '$') {
    return blocks.some(({ variables }) => variables.includes(variable))
      ? [variable.slice(1), ...steps].join('.')
      : refuse('variables outside range and with are not converted');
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
    : refuse(`a template does not see .${[root, ...steps].join('.')}`);
}

function refuse(why = 'it has no counterpart'): never {
  throw new InputError(why);
}

// The library parses no optional syntax (`a.?b`, `a[?b]`, `[?a]`, `{?a: b}`). So each `?` is first spelt in plain CEL,
// and the tree is then rewritten to call the functions in optionals.ts.
import { parse } from '@bufbuild/cel';
import { ENVIRONMENT } from './environment.js';

export type Expr = NonNullable<ReturnType<typeof parse>['expr']>;

/** The content of a node of one kind. */
type NodeValue<Kind extends Expr['exprKind']['case']> = Extract<Expr['exprKind'], { case: Kind }>['value'];

/** What an expression refers to. A function's name may have a namespace, as `sets.contains` has. */
export interface ReferencedNames {
  variables: Set<string>;
  fields: Set<string>;
  functions: Set<string>;
}

const MARK = '__optional__';

/** A comment or a string, which is left alone, or else the token before an optional's `?`. */
const TOKENS =
  /\/\/.*|(?<!\w)(?:b?r|rb)("""|'''|"|')[^]*?\1|("""|'''|"|')(?:\\[^]|[^\\])*?\2|([.[{,])(?:\s|\/\/.*\n)*\?\s*/gi;

/** Throws if the text is not CEL. */
export function parseWithOptionals(text: string): { tree: Expr; names: ReferencedNames } {
  // The library wants a comment to end with a line break.
  const spelt = (spell: (before: string, all: string) => string): string =>
    `${text}\n`.replace(TOKENS, (all, _raw, _quote, before?: string) => (before ? spell(before, all) : all));
  // This spelling preserves every column, so an error names the right one.
  parse(spelt((_before, all) => all.replace(/\?(?=\s*$)/, ' ')));
  const { expr } = parse(spelt((before) => (before === '.' ? `.${MARK}` : `${before}${MARK} ? 0 : `)));
  const names: ReferencedNames = { variables: new Set(), fields: new Set(), functions: new Set() };
  return { tree: rewrite(expr, names), names };
}

/** Rewrites a node and all below it, and adds what they refer to to `names`. */
function rewrite(expr: Expr | undefined, names: ReferencedNames): Expr {
  if (!expr) throw new Error('the expression is incomplete');
  const { case: kind, value } = expr.exprKind;
  switch (kind) {
    case 'identExpr':
      noteVariable(value.name, names);
      return expr;
    case 'selectExpr':
      // A name such as google.protobuf.Timestamp is a type, and no access to a field.
      return rootOf(expr) === 'google' ? expr : rewriteSelect(value, names);
    case 'callExpr':
      return rewriteCall(value, names);
    case 'listExpr':
      return rewriteList(value, names);
    case 'structExpr':
      return rewriteMap(value, names);
    case 'comprehensionExpr':
      return rewriteLoop(value, names);
    default:
      return expr;
  }
}

function noteVariable(name: string, names: ReferencedNames): void {
  if (name === MARK) throw new Error('a ? is out of place');
  if (name === 'optional_type') throw new Error('optional_type is not supported');
  names.variables.add(name);
}

/** Rewrites `a.b`, `a.?b` and `has(a.b)`. */
function rewriteSelect(select: NodeValue<'selectExpr'>, names: ReferencedNames): Expr {
  const field = select.field.replace(MARK, '');
  names.fields.add(field);
  const operand = rewrite(select.operand, names);
  if (select.testOnly) return call('@has', operand, stringNode(field));
  const isOptional = field !== select.field;
  return call(isOptional ? '@find' : '@get', operand, stringNode(field));
}

/** A list with a `?` item becomes a list of optionals, which is then unwrapped. */
function rewriteList(list: NodeValue<'listExpr'>, names: ReferencedNames): Expr {
  const { elements } = list;
  if (!elements.some(unmarked)) {
    return node('listExpr', { ...list, elements: elements.map((element) => rewrite(element, names)) });
  }
  const optionals = elements.map((element) => {
    const optional = unmarked(element);
    return optional ? rewrite(optional, names) : call('optional.of', rewrite(element, names));
  });
  return call('optional.unwrap', listNode(optionals));
}

/** A map becomes a map of optionals, from which the empty ones are then removed. */
function rewriteMap(map: NodeValue<'structExpr'>, names: ReferencedNames): Expr {
  if (map.messageName) throw new Error(`the message type ${map.messageName} is not supported`);
  const entries = map.entries.map((entry) => {
    const written = entry.keyKind.case === 'mapKey' ? entry.keyKind.value : undefined;
    const optionalKey = unmarked(written);
    const keyKind = { case: 'mapKey', value: rewrite(optionalKey ?? written, names) };
    const value = rewrite(entry.value, names);
    return { ...entry, keyKind, value: optionalKey ? value : call('optional.of', value) };
  });
  return call('@present', node('structExpr', { ...map, entries }));
}

/** Rewrites the loop that a macro such as `all` or `exists` stands for. */
function rewriteLoop(loop: NodeValue<'comprehensionExpr'>, names: ReferencedNames): Expr {
  return node('comprehensionExpr', {
    ...loop,
    iterRange: call('@range', rewrite(loop.iterRange, names)),
    accuInit: rewrite(loop.accuInit, names),
    loopCondition: rewrite(loop.loopCondition, names),
    loopStep: rewrite(loop.loopStep, names),
    result: rewrite(loop.result, names),
  });
}

function rewriteCall(original: NodeValue<'callExpr'>, names: ReferencedNames): Expr {
  if (original.function === '_[_]') return rewriteIndex(original, names);
  return rewriteLazyMethod(original, names) ?? rewriteFunctionCall(original, names);
}

/** Rewrites `a[b]` and `a[?b]`. */
function rewriteIndex({ args: [operand, index] }: NodeValue<'callExpr'>, names: ReferencedNames): Expr {
  const optionalKey = unmarked(index);
  const key = optionalKey ?? index;
  const literal = key?.exprKind;
  if (literal?.case === 'constExpr' && literal.value.constantKind.case === 'stringValue') {
    names.fields.add(literal.value.constantKind.value);
  }
  return call(optionalKey ? '@find' : '@get', rewrite(operand, names), rewrite(key, names));
}

/**
 * Rewrites the methods of an optional that evaluate their argument only if they need it. Returns undefined for other
 * calls.
 */
function rewriteLazyMethod(
  { function: name, target, args }: NodeValue<'callExpr'>,
  names: ReferencedNames,
): Expr | undefined {
  if (!target) return undefined;
  const [first, second] = args;
  if (args.length === 1 && (name === 'or' || name === 'orValue')) {
    const ifPresent = name === 'or' ? THE_OPTIONAL : call('@plain', THE_OPTIONAL);
    return branchOnOptional(rewrite(target, names), '@isNone', rewrite(first, names), ifPresent);
  }
  const variable = identOf(first);
  if (args.length === 2 && variable && (name === 'optMap' || name === 'optFlatMap')) {
    const mapped = bind(variable, call('@plain', THE_OPTIONAL), rewrite(second, names));
    const ifPresent = name === 'optMap' ? call('optional.of', mapped) : mapped;
    return branchOnOptional(rewrite(target, names), '@hasValue', ifPresent, THE_OPTIONAL);
  }
  return undefined;
}

/** The parser takes `sets.contains(a, b)` for a method of `sets`, so such a call is given its qualified name here. */
function rewriteFunctionCall({ function: name, target, args }: NodeValue<'callExpr'>, names: ReferencedNames): Expr {
  const inNamespace = `${identOf(target) ?? ''}.${name}`;
  const qualified = ENVIRONMENT.funcs.find(inNamespace) ? inNamespace : name;
  // Operators and the parts of macros are no functions that a user names.
  const isNamedByUser = /^[a-z]/i.test(name) || name.startsWith(MARK);
  if (isNamedByUser) names.functions.add(qualified.replace(MARK, '?'));
  return node('callExpr', {
    function: qualified,
    target: target && qualified === name ? rewrite(target, names) : undefined,
    args: args.map((argument) => rewrite(argument, names)),
  });
}

/** The expression after a `?` in a list, a map or an index. Returns undefined if there is no `?`. */
function unmarked(expr: Expr | undefined): Expr | undefined {
  const kind = expr?.exprKind;
  return kind?.case === 'callExpr' && identOf(kind.value.args[0]) === MARK ? kind.value.args[2] : undefined;
}

function identOf(expr: Expr | undefined): string | undefined {
  return expr?.exprKind.case === 'identExpr' ? expr.exprKind.value.name : undefined;
}

function rootOf(expr: Expr | undefined): string | undefined {
  return expr?.exprKind.case === 'selectExpr' ? rootOf(expr.exprKind.value.operand) : identOf(expr);
}

const THE_OPTIONAL = node('identExpr', { name: '@optional' });

/** Evaluates `optional` once, and branches on a test of it. Either branch may refer to it as `THE_OPTIONAL`. */
function branchOnOptional(optional: Expr, test: string, then: Expr, otherwise: Expr): Expr {
  return bind('@optional', optional, call('_?_:_', call(test, THE_OPTIONAL), then, otherwise));
}

/** As in `cel.bind`: a loop over nothing, whose accumulator is the variable. */
function bind(accuVar: string, accuInit: Expr, result: Expr): Expr {
  const none = listNode([]);
  const loop = { iterVar: '@unused', iterRange: none, loopCondition: none, loopStep: none };
  return node('comprehensionExpr', { ...loop, accuVar, accuInit, result });
}

function call(name: string, ...args: Expr[]): Expr {
  return node('callExpr', { function: name, args });
}

function listNode(elements: Expr[]): Expr {
  return node('listExpr', { elements, optionalIndices: [] });
}

function stringNode(value: string): Expr {
  return node('constExpr', { constantKind: { case: 'stringValue', value } });
}

function node(kind: Expr['exprKind']['case'], value: object): Expr {
  return { $typeName: 'cel.expr.Expr', id: 0n, exprKind: { case: kind, value } } as Expr;
}

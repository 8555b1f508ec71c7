// The library parses no optional syntax (`a.?b`, `a[?b]`, `[?a]`, `{?a: b}`). So each `?` is first spelt in plain CEL, and
// the tree is then rewritten to call the functions in optionals.ts.
import { parse } from '@bufbuild/cel';
import { ENVIRONMENT } from './environment.js';

export type Expr = NonNullable<ReturnType<typeof parse>['expr']>;
type Call = Extract<Expr['exprKind'], { case: 'callExpr' }>['value'];

/** What an expression refers to. A function's name may have a namespace, as `sets.contains` has. */
export interface Names {
  variables: Set<string>;
  fields: Set<string>;
  functions: Set<string>;
}

const MARK = '__optional__';

/** A comment or a string, which is left alone, or else the token before an optional's `?`. */
const TOKENS =
  /\/\/.*|(?<!\w)(?:b?r|rb)("""|'''|"|')[^]*?\1|("""|'''|"|')(?:\\[^]|[^\\])*?\2|([.[{,])(?:\s|\/\/.*\n)*\?\s*/gi;

/** Throws if the text is not CEL. */
export function parseWithOptionals(text: string): { tree: Expr; names: Names } {
  // The library wants a comment to end with a line break.
  const spelt = (spell: (before: string, all: string) => string): string =>
    `${text}\n`.replace(TOKENS, (all, _raw, _quote, before?: string) => (before ? spell(before, all) : all));
  // This spelling keeps every column, so an error names the right one.
  parse(spelt((_before, all) => all.replace(/\?(?=\s*$)/, ' ')));
  const { expr } = parse(spelt((before) => (before === '.' ? `.${MARK}` : `${before}${MARK} ? 0 : `)));
  const names: Names = { variables: new Set(), fields: new Set(), functions: new Set() };
  return { tree: rewrite(expr, names), names };
}

function rewrite(expr: Expr | undefined, names: Names): Expr {
  if (!expr) throw new Error('the expression is incomplete');
  const inner = (part: Expr | undefined): Expr => rewrite(part, names);
  const { case: kind, value } = expr.exprKind;
  switch (kind) {
    case 'identExpr':
      if (value.name === MARK) throw new Error('a ? is out of place');
      if (value.name === 'optional_type') throw new Error('optional_type is not supported');
      names.variables.add(value.name);
      return expr;
    case 'selectExpr': {
      // Such as google.protobuf.Timestamp, which names a type.
      if (rootOf(expr) === 'google') return expr;
      const field = value.field.replace(MARK, '');
      names.fields.add(field);
      const name = value.testOnly ? '@has' : field === value.field ? '@get' : '@find';
      return call(name, inner(value.operand), textOf(field));
    }
    case 'callExpr':
      return rewriteCall(value, names);
    case 'listExpr':
      if (!value.elements.some(unmarked)) return node('listExpr', { ...value, elements: value.elements.map(inner) });
      return call('optional.unwrap', listOf(value.elements.map((one) => asOptional(one, unmarked(one), names))));
    case 'structExpr': {
      const keys = value.entries.map(({ keyKind }) => (keyKind.case === 'mapKey' ? keyKind.value : undefined));
      if (value.messageName) throw new Error(`the message type ${value.messageName} is not supported`);
      const entries = value.entries.map((entry, index) => {
        const key = unmarked(keys[index]);
        const keyKind = { case: 'mapKey', value: inner(key ?? keys[index]) };
        return { ...entry, keyKind, value: asOptional(entry.value, key && entry.value, names) };
      });
      return call('@present', node('structExpr', { ...value, entries }));
    }
    case 'comprehensionExpr': {
      const parts = ['accuInit', 'loopCondition', 'loopStep', 'result'] as const;
      const iterRange = call('@range', inner(value.iterRange));
      return node(kind, {
        ...value,
        iterRange,
        ...Object.fromEntries(parts.map((part) => [part, inner(value[part])])),
      });
    }
    default:
      return expr;
  }
}

function rewriteCall({ function: name, target, args }: Call, names: Names): Expr {
  const inner = (part: Expr | undefined): Expr => rewrite(part, names);
  const [first, second] = args;
  if (name === '_[_]') {
    const key = unmarked(second);
    const literal = (key ?? second)?.exprKind;
    if (literal?.case === 'constExpr' && literal.value.constantKind.case === 'stringValue')
      names.fields.add(literal.value.constantKind.value);
    return call(key ? '@find' : '@get', inner(first), inner(key ?? second));
  }
  // These evaluate their argument only if they need it.
  if (target && args.length === 1 && (name === 'or' || name === 'orValue'))
    return ifHeld(inner(target), '@isNone', inner(first), name === 'or' ? HELD : call('@plain', HELD));
  const variable = identOf(first);
  if (target && args.length === 2 && variable && (name === 'optMap' || name === 'optFlatMap')) {
    const mapped = bind(variable, call('@plain', HELD), inner(second));
    return ifHeld(inner(target), '@hasValue', name === 'optMap' ? call('optional.of', mapped) : mapped, HELD);
  }
  const inNamespace = `${identOf(target) ?? ''}.${name}`;
  const qualified = ENVIRONMENT.funcs.find(inNamespace) ? inNamespace : name;
  // Operators and the parts of macros are no functions that a user names.
  if (/^[a-z]/i.test(name) || name.startsWith(MARK)) names.functions.add(qualified.replace(MARK, '?'));
  return node('callExpr', {
    function: qualified,
    target: target && qualified === name ? inner(target) : undefined,
    args: args.map(inner),
  });
}

/** The expression after a `?` in a list, a map or an index. Undefined if there is no `?`. */
function unmarked(expr: Expr | undefined): Expr | undefined {
  const kind = expr?.exprKind;
  return kind?.case === 'callExpr' && identOf(kind.value.args[0]) === MARK ? kind.value.args[2] : undefined;
}

function asOptional(plain: Expr | undefined, optional: Expr | undefined, names: Names): Expr {
  return optional ? rewrite(optional, names) : call('optional.of', rewrite(plain, names));
}

function identOf(expr: Expr | undefined): string | undefined {
  return expr?.exprKind.case === 'identExpr' ? expr.exprKind.value.name : undefined;
}

function rootOf(expr: Expr | undefined): string | undefined {
  return expr?.exprKind.case === 'selectExpr' ? rootOf(expr.exprKind.value.operand) : identOf(expr);
}

const HELD = node('identExpr', { name: '@optional' });

/** In either branch, `HELD` is the optional. */
function ifHeld(optional: Expr, test: string, then: Expr, otherwise: Expr): Expr {
  return bind('@optional', optional, call('_?_:_', call(test, HELD), then, otherwise));
}

/** As in `cel.bind`: a loop over nothing, whose accumulator is the variable. */
function bind(accuVar: string, accuInit: Expr, result: Expr): Expr {
  const none = listOf([]);
  const loop = { iterVar: '@unused', iterRange: none, loopCondition: none, loopStep: none };
  return node('comprehensionExpr', { ...loop, accuVar, accuInit, result });
}

function call(name: string, ...args: Expr[]): Expr {
  return node('callExpr', { function: name, args });
}

function listOf(elements: Expr[]): Expr {
  return node('listExpr', { elements, optionalIndices: [] });
}

function textOf(value: string): Expr {
  return node('constExpr', { constantKind: { case: 'stringValue', value } });
}

function node(kind: Expr['exprKind']['case'], value: object): Expr {
  return { $typeName: 'cel.expr.Expr', id: 0n, exprKind: { case: kind, value } } as Expr;
}

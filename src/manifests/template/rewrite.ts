import { count } from '../../lib/text.js';
import { InputError } from '../errors.js';
import { countNewlines } from '../text.js';
import { HELPERS, type Helper } from './helpers.js';
import { lineMark } from './skeleton.js';

// Handlebars' strict mode misses helper arguments, prints maps as [object Object], and adds adjacent numbers. So each
// output, lookup and call in the syntax tree is routed through one of these checking helpers, with its line.
export const Internal = { emit: '$emit', need: '$need', call: '$call', later: '$later' } as const;

type AstExpression = hbs.AST.Expression;
type HelperCall = Pick<hbs.AST.SubExpression, 'params' | 'hash' | 'loc'> & { path: AstExpression };

/**
 * How a missing value is treated. `strict` makes it an error, and `optional` allows it. `condition` allows it too, also
 * inside `and`, `or` and `not`.
 */
type Strictness = 'strict' | 'optional' | 'condition';

const BLOCKS: Record<string, Strictness> = { if: 'condition', unless: 'condition', each: 'strict', with: 'strict' };

/** Rewrites a parsed template in place. */
export function rewriteProgram(program: hbs.AST.Program | undefined): void {
  for (const statement of program?.body ?? []) {
    if (statement.type === 'ContentStatement') markLines(statement as hbs.AST.ContentStatement);
    else if (statement.type === 'MustacheStatement') rewriteOutput(statement as hbs.AST.MustacheStatement);
    else if (statement.type === 'BlockStatement') rewriteBlock(statement as hbs.AST.BlockStatement);
    else if (statement.type !== 'CommentStatement') {
      throw new InputError('partials and decorators are not supported', statement.loc.start.line);
    }
  }
}

function markLines(content: hbs.AST.ContentStatement): void {
  // `value` is `original` without the white space that was removed by a `~`, or by a tag on a line of its own.
  const original = content.original as unknown as string;
  let line = content.loc.start.line + countNewlines(original.slice(0, original.lastIndexOf(content.value)));
  content.value = content.value.replaceAll('\n', () => `${lineMark(line++)}\n`);
}

function rewriteOutput(output: hbs.AST.MustacheStatement): void {
  const isCall = output.params.length > 0 || (output.hash as unknown) !== undefined;
  const value = isCall ? rewriteCall(output, 'strict') : rewriteExpression(output.path, 'strict');
  Object.assign(output, internalCall(Internal.emit, output.loc, [value]), { type: 'MustacheStatement' });
}

function rewriteBlock(block: hbs.AST.BlockStatement): void {
  const name = describeExpression(block.path);
  const { line } = block.loc.start;
  const strictness = Object.hasOwn(BLOCKS, name) ? BLOCKS[name] : undefined;
  if (!strictness) throw new InputError(`#${name} is not a block; there are #if, #unless, #each and #with`, line);
  if (block.params.length !== 1) throw new InputError(`#${name} takes one argument`, line);
  if ((block.hash as unknown) !== undefined) throw new InputError(`#${name} takes no named arguments`, line);
  block.params = block.params.map((param) => rewriteExpression(param, strictness));
  rewriteProgram(block.program);
  rewriteProgram(block.inverse);
}

function rewriteExpression(expression: AstExpression, strictness: Strictness): AstExpression {
  if (expression.type === 'SubExpression') return rewriteCall(expression as hbs.AST.SubExpression, strictness);
  const isNeverMissing = isLiteral(expression) && !['NullLiteral', 'UndefinedLiteral'].includes(expression.type);
  if (isNeverMissing || strictness !== 'strict') return expression;
  return requireValue(expression, describeExpression(expression));
}

function rewriteCall(call: HelperCall, strictness: Strictness): AstExpression {
  const name = describeExpression(call.path);
  const helper = findHelper(name, call);
  const params = helper.swappable ? inOwnOrder(call.params, helper) : [...call.params];
  if (name === 'required' && params.length === 1) {
    params.push(stringLiteral(`${describeExpression(params[0] as AstExpression)} is required`, call.loc));
  }

  const args = params.map((param, index) => rewriteExpression(param, argumentStrictness(name, index, strictness)));
  // A third argument tells `required` that its message is computed, and so may contain a secret.
  if (name === 'required' && !params.slice(1).every(isLiteral)) args.push(stringLiteral('computed', call.loc));
  const result = internalCall(Internal.call, call.loc, [stringLiteral(name, call.loc), ...args]);
  if (strictness !== 'strict') return result;
  return requireValue(result, `(${[name, ...params.map(describeExpression)].join(' ')})`);
}

/** Throws unless there is a helper of this name that takes the call's arguments. */
function findHelper(name: string, call: HelperCall): Helper {
  const { line } = call.loc.start;
  const helper = Object.hasOwn(HELPERS, name) ? HELPERS[name] : undefined;
  if (!helper) throw new InputError(`there is no helper "${name}"; write \\{{ for braces that are meant as text`, line);
  if ((call.hash as unknown) !== undefined) throw new InputError(`${name} takes no named arguments`, line);
  const [fewest, most] = helper.arity;
  if (call.params.length < fewest || call.params.length > most) {
    throw new InputError(`${name} takes ${describeArity(fewest, most)}`, line);
  }
  return helper;
}

function describeArity(fewest: number, most: number): string {
  if (most === fewest) return count(fewest, 'argument');
  return `${fewest} or ${most === Infinity ? 'more' : most} arguments`;
}

/** Moves the subject to the front if the arguments are in Helm's order, which has it last and a literal first. */
function inOwnOrder(params: AstExpression[], { arity: [fewest] }: Helper): AstExpression[] {
  const [first] = params;
  const last = params.at(-1);
  const isHelmOrder = params.length === Math.max(fewest, 2) && first && last && isLiteral(first) && !isLiteral(last);
  return isHelmOrder ? [last, ...params.slice(0, -1)] : [...params];
}

function argumentStrictness(helper: string, index: number, outer: Strictness): Strictness {
  if (helper === 'default' || (helper === 'required' && index === 0)) return 'optional';
  if (helper === 'lookup' && index === 0) return outer;
  return outer === 'condition' && ['and', 'or', 'not'].includes(helper) ? 'condition' : 'strict';
}

function requireValue(expression: AstExpression, asWritten: string): AstExpression {
  return internalCall(Internal.need, expression.loc, [stringLiteral(asWritten, expression.loc), expression]);
}

export function internalCall(helper: string, loc: hbs.AST.SourceLocation, params: AstExpression[]): AstExpression {
  const path = { type: 'PathExpression', data: false, depth: 0, parts: [helper], original: helper, loc };
  const line = { type: 'NumberLiteral', value: loc.start.line, original: loc.start.line, loc };
  return { type: 'SubExpression', path, params: [line, ...params], loc } as AstExpression;
}

export function stringLiteral(value: string, loc: hbs.AST.SourceLocation): AstExpression {
  return { type: 'StringLiteral', value, original: value, loc } as AstExpression;
}

function isLiteral(expression: AstExpression): boolean {
  return expression.type.endsWith('Literal');
}

/** A path as it was written. A literal is not shown: it could be part of a Secret. */
function describeExpression(expression: AstExpression): string {
  return expression.type === 'PathExpression' ? (expression as hbs.AST.PathExpression).original : '...';
}

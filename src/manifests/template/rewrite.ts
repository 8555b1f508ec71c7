import { InputError } from '../errors.js';
import { countNewlines } from '../text.js';
import { HELPERS } from './helpers.js';
import { lineMark } from './skeleton.js';

// Handlebars' strict mode misses helper arguments, prints maps as [object Object], and adds adjacent numbers. So each
// output, lookup and call in the syntax tree is routed through one of these checking helpers, with its line.
export const Internal = { emit: '$emit', need: '$need', call: '$call' } as const;

type Expression = hbs.AST.Expression;
type Call = Pick<hbs.AST.SubExpression, 'params' | 'hash' | 'loc'> & { path: Expression };

/** Whether a missing value is an error, or is allowed; in a condition it is allowed inside `and`, `or` and `not` too. */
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
  // `value` is `original` less the white space that `~` or a tag on a line of its own took off.
  const original = content.original as unknown as string;
  let line = content.loc.start.line + countNewlines(original.slice(0, original.lastIndexOf(content.value)));
  content.value = content.value.replaceAll('\n', () => `${lineMark(line++)}\n`);
}

function rewriteOutput(output: hbs.AST.MustacheStatement): void {
  const isCall = output.params.length > 0 || (output.hash as unknown) !== undefined;
  const value = isCall ? checkedCall(output, 'strict') : checked(output.path, 'strict');
  Object.assign(output, internal(Internal.emit, output.loc, [value]), { type: 'MustacheStatement' });
}

function rewriteBlock(block: hbs.AST.BlockStatement): void {
  const name = nameOf(block.path);
  const { line } = block.loc.start;
  const strictness = Object.hasOwn(BLOCKS, name) ? BLOCKS[name] : undefined;
  if (!strictness) throw new InputError(`#${name} is not a block; there are #if, #unless, #each and #with`, line);
  if (block.params.length !== 1) throw new InputError(`#${name} takes one argument`, line);
  if ((block.hash as unknown) !== undefined) throw new InputError(`#${name} takes no named arguments`, line);
  block.params = block.params.map((param) => checked(param, strictness));
  rewriteProgram(block.program);
  rewriteProgram(block.inverse);
}

function checked(expression: Expression, strictness: Strictness): Expression {
  if (expression.type === 'SubExpression') return checkedCall(expression as hbs.AST.SubExpression, strictness);
  const harmless = isLiteral(expression) && !['NullLiteral', 'UndefinedLiteral'].includes(expression.type);
  return harmless || strictness !== 'strict' ? expression : needed(expression, nameOf(expression));
}

function checkedCall(call: Call, strictness: Strictness): Expression {
  const name = nameOf(call.path);
  const { line } = call.loc.start;
  const helper = Object.hasOwn(HELPERS, name) ? HELPERS[name] : undefined;
  if (!helper) throw new InputError(`there is no helper "${name}"; write \\{{ for braces that are meant as text`, line);
  if ((call.hash as unknown) !== undefined) throw new InputError(`${name} takes no named arguments`, line);
  const [fewest, most] = helper.arity;
  if (call.params.length < fewest || call.params.length > most) {
    const wanted = most === fewest ? `${fewest}` : `${fewest} or ${most === Infinity ? 'more' : most}`;
    throw new InputError(`${name} takes ${wanted} argument${most === 1 ? '' : 's'}`, line);
  }
  let params = call.params;
  const [first, second] = params;
  if (helper.swappable && params.length === 2 && first && second && isLiteral(first) && !isLiteral(second)) {
    params = [second, first];
  }
  if (name === 'required' && first && !second) params = [first, text(`${nameOf(first)} is required`, call.loc)];
  const args = params.map((param, index) => checked(param, argumentStrictness(name, index, strictness)));
  // A third argument tells `required` that its message is computed, and so may hold a secret.
  if (name === 'required' && !params.slice(1).every(isLiteral)) args.push(text('computed', call.loc));
  const result = internal(Internal.call, call.loc, [text(name, call.loc), ...args]);
  return strictness === 'strict' ? needed(result, `(${[name, ...params.map(nameOf)].join(' ')})`) : result;
}

function argumentStrictness(helper: string, index: number, outer: Strictness): Strictness {
  if (helper === 'default' || (helper === 'required' && index === 0)) return 'optional';
  if (helper === 'lookup' && index === 0) return outer;
  return outer === 'condition' && ['and', 'or', 'not'].includes(helper) ? 'condition' : 'strict';
}

function needed(expression: Expression, asWritten: string): Expression {
  return internal(Internal.need, expression.loc, [text(asWritten, expression.loc), expression]);
}

function internal(helper: string, loc: hbs.AST.SourceLocation, params: Expression[]): Expression {
  const path = { type: 'PathExpression', data: false, depth: 0, parts: [helper], original: helper, loc };
  const line = { type: 'NumberLiteral', value: loc.start.line, original: loc.start.line, loc };
  return { type: 'SubExpression', path, params: [line, ...params], loc } as Expression;
}

function text(value: string, loc: hbs.AST.SourceLocation): Expression {
  return { type: 'StringLiteral', value, original: value, loc } as Expression;
}

function isLiteral(expression: Expression): boolean {
  return expression.type.endsWith('Literal');
}

/** A path as it was written. A literal is not shown: it could be part of a Secret. */
function nameOf(expression: Expression): string {
  return expression.type === 'PathExpression' ? (expression as hbs.AST.PathExpression).original : '...';
}

// Handlebars evaluates all of a helper's arguments, and reading a provider object costs a watch and fails if the object is
// missing. So where `default` only falls back on such an object, the read is put off until the fallback is needed.
import Handlebars from 'handlebars';
import { valueAt } from '../../lib/json.js';
import { Internal, internalCall, stringLiteral } from './rewrite.js';

const PROVIDER_OBJECTS = new Set(['infrastructure', 'controlPlane']);

/** In a rewritten call, the line, the helper's name and the first choice come before the fallbacks. */
const FIRST_FALLBACK = 3;

/** Changes a program that `rewriteProgram` has rewritten, in place. */
export function deferFallbacks(program: hbs.AST.Program): void {
  new FallbackVisitor().accept(program);
}

/** What `Internal.later` gives: a function that `default` calls if it has found nothing before. */
export function readLater(context: unknown, path: string[]): () => unknown {
  return () => valueAt(context, ...path);
}

class FallbackVisitor extends Handlebars.Visitor {
  declare private readonly parents: Partial<hbs.AST.Program>[];

  override SubExpression(call: hbs.AST.SubExpression): void {
    super.SubExpression(call);
    const helper = call.params[1] as hbs.AST.StringLiteral | undefined;
    if (call.path.original !== Internal.call || helper?.value !== 'default') return;
    call.params = call.params.map((param, index) => (index < FIRST_FALLBACK ? param : this.defer(param)));
  }

  private defer(param: hbs.AST.Expression): hbs.AST.Expression {
    if (param.type !== 'PathExpression') return param;
    const path = param as hbs.AST.PathExpression;
    const [head = ''] = path.parts;
    const isBlockParam = this.parents.some(({ blockParams }) => blockParams?.includes(head));
    if (path.data || isBlockParam || !PROVIDER_OBJECTS.has(head)) return param;
    const context = { ...path, parts: [], original: 'this' };
    return internalCall(Internal.later, path.loc, [context, ...path.parts.map((key) => stringLiteral(key, path.loc))]);
  }
}

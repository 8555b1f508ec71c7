// Compiles Handlebars templates, and runs them within the limits on size and time.
import Handlebars from 'handlebars';
import { overLimit, type Limits } from '../../api/limits.js';
import { messageOf } from '../../lib/text.js';
import { atLine, InputError } from '../errors.js';
import { countNewlines, normalizeText } from '../text.js';
import { deferFallbacks, readLater } from './fallbacks.js';
import { HELPERS, isMissing, Output, toOutput, toText } from './helpers.js';
import { Internal, rewriteProgram } from './rewrite.js';
import { slotMark, type Expansion } from './skeleton.js';

export interface TemplateBounds {
  limits: Limits;
  /** Milliseconds from any fixed moment. It is used only to stop a template that runs too long. */
  now: () => number;
}

export type Template = (context: object, bounds: TemplateBounds) => Expansion;

export function compileTemplate(source: string): Template {
  const handlebars = Handlebars.create();
  const program = parseAndRewrite(normalizeText(source));
  deferFallbacks(program);
  const run = handlebars.compile(program, { noEscape: true, ignoreStandalone: true });
  const each = handlebars.helpers.each as Handlebars.HelperDelegate;
  return (context, bounds) => {
    const slots: Output[] = [];
    const marked = run(context, {
      helpers: createCheckingHelpers(slots, each, bounds),
      // These are the defaults, but Handlebars writes a warning to the console unless they are given.
      allowProtoPropertiesByDefault: false,
      allowProtoMethodsByDefault: false,
    });
    return { marked, slots };
  };
}

function parseAndRewrite(source: string): hbs.AST.Program {
  try {
    const program = parse(source);
    rewriteProgram(program);
    return program;
  } catch (error) {
    const line = error instanceof InputError ? error.line : undefined;
    const advice = line && explainGoSyntax(source.split('\n')[line - 1] ?? '');
    throw advice ? new InputError(`invalid template: ${advice}`, line) : error;
  }
}

function parse(source: string): hbs.AST.Program {
  try {
    return Handlebars.parse(source);
  } catch (error) {
    // The library's message quotes the source. Only its line is taken.
    const message = messageOf(error);
    const line = (error as { lineNumber?: number }).lineNumber ?? Number(/on line (\d+)/.exec(message)?.[1] ?? 1);
    const lastLine = countNewlines(source.trimEnd()) + 1;
    throw new InputError(`invalid template: ${explainSyntaxError(error)}`, Math.min(line, lastLine));
  }
}

/** How the roots of the Helm add-on provider's and of Sveltos' templates are spelled here. */
const GO_ROOTS: [RegExp, string][] = [
  [/^\.Cluster\.metadata(?=\.(name|namespace|labels|annotations)\b)/, 'cluster'],
  [/^\.(InfraCluster|InfrastructureProvider)\b/, 'infrastructure'],
  [/^\.(ControlPlane|KubeadmControlPlane)\b/, 'controlPlane'],
  [/^\.Values\b/, 'values'],
];

function explainGoSyntax(line: string): string | undefined {
  const [, path] = /(?<!\\)\{\{-?\s*(?:\w+\s+)?\$?(\.[A-Za-z][\w.]*)/.exec(line) ?? [];
  if (!path) return undefined;
  const root = GO_ROOTS.find(([pattern]) => pattern.test(path));
  const ours = root ? `write {{${path.replace(...root)}}}` : 'a value is written as in {{cluster.name}}';
  return `this is Go's template syntax, and templates are Handlebars: ${ours}, or \\{{ for braces that are meant as text`;
}

function explainSyntaxError(error: unknown): string {
  if (error instanceof RangeError) return 'it is nested too deeply';
  const message = messageOf(error);
  if (message.includes("doesn't match")) return 'a block is closed under another name';
  if (message.endsWith("got 'EOF'")) return 'a block or a {{ is never closed';
  return 'a {{ }} is malformed; write \\{{ for braces that are meant as text';
}

/** The helpers for one run of a rewritten template. They add each output to `slots`. See rewrite.ts. */
function createCheckingHelpers(
  slots: Output[],
  each: Handlebars.HelperDelegate,
  { limits, now }: TemplateBounds,
): Record<string, Handlebars.HelperDelegate | ((line: number, ...args: never[]) => unknown)> {
  const deadline = now() + limits.maxTemplateMs;
  let emitted = 0;
  const checkLimits = (size: number, line: number): void => {
    if (size > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits), line);
    if (now() > deadline) throw new InputError(overLimit('maxTemplateMs', limits), line, { retry: 'backoff' });
  };
  return {
    [Internal.need]: (line: number, missing: string, value: unknown) => {
      if (!isMissing(value)) return value;
      const subject = missing.startsWith('(') ? `the result of ${missing}` : missing;
      throw new InputError(`${subject} is missing; set it, or use default or #if`, line, { missing });
    },
    [Internal.call]: (line: number, name: string, ...args: unknown[]) => {
      const result = atLine(line, () => HELPERS[name]?.run(args.slice(0, -1), limits));
      checkLimits(typeof result === 'string' || result instanceof Output ? toText(result).length : 0, line);
      return result;
    },
    [Internal.later]: (_line: number, context: unknown, ...args: unknown[]) =>
      readLater(context, args.slice(0, -1) as string[]),
    [Internal.emit]: (line: number, value: unknown) => {
      const output = atLine(line, () => toOutput(value));
      emitted += output.text.length + 1;
      checkLimits(emitted, line);
      slots.push(output);
      return ' '.repeat(output.layout.indent ?? 0) + slotMark(slots.length - 1);
    },
    each(this: unknown, items: unknown, options: Handlebars.HelperOptions): unknown {
      const { line } = (options as unknown as { loc: hbs.AST.SourceLocation }).loc.start;
      if (typeof items !== 'object' || items instanceof Output)
        throw new InputError('#each takes a list or a map', line);
      let size = 0;
      const fn = (item: unknown, frame?: Handlebars.RuntimeOptions): string => {
        const text = options.fn(item, frame);
        size += text.length;
        checkLimits(size + emitted, line);
        return text;
      };
      return each.call(this, items, { ...options, fn });
    },
  };
}

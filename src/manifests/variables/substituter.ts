import { overLimit, type Limits } from '../../api/limits.js';
import { isDisabledBy } from '../../api/object.js';
import { canonicalJson, isJsonObject, stringAt, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import { atLine, InputError, malformedInput, within } from '../errors.js';
import type { FileReader } from '../file-reader.js';
import type { SourceFile } from '../job.js';
import { extractUncheckedManifests, readObjectIdentity, type Manifest } from '../manifests.js';
import { readYaml } from '../yaml/reader.js';
import { hasDefault, HOW_TO_ESCAPE, type Variable, type VariableText } from './expressions.js';
import { compileFields, markQuotes, type FillContext, type Filler } from './fields.js';
import { applyOperator } from './operators.js';

export interface Substituted extends Manifest {
  hasVariables?: boolean;
}

const SUBSTITUTE_SWITCH = 'kustomize.toolkit.fluxcd.io/substitute';

/** The `place` of what kustomize printed for a Directory or an add-on. A stored revision has no other sign of that. */
const BUILT_PLACE = /(kustomize's output|\/kustomization\.yaml)$/;

/** Replaces Flux's post-build variables in plain files. Each object is searched for them once, for all clusters. */
export class Substituter {
  private readonly fillers = new WeakMap<JsonObject, Filler | undefined>();

  constructor(
    private readonly reader: FileReader,
    private readonly limits: Limits,
  ) {}

  /** Throws for those errors in a `substitute` map that can be found without a cluster. */
  checkTemplates(templates: Record<string, string>): void {
    for (const [name, text] of Object.entries(templates)) {
      if (!/^[A-Za-z_]\w*$/.test(name))
        throw malformedInput(
          `substitute.${name}: a variable's name has only letters, digits and _, and no digit first`,
        );
      within(`substitute.${name}`, () => this.reader.textTemplate(text));
    }
  }

  /** Throws for those errors in a file that can be found without a cluster. */
  check(file: SourceFile): void {
    for (const manifest of this.compile(file)) {
      if (!this.fillers.get(manifest.object)) readObjectIdentity(manifest.object, manifest.line);
    }
  }

  /** Makes a function that reads a file with one cluster's variables. A template is rendered only if its variable is used. */
  forCluster(
    templates: Record<string, string>,
    context: object,
    values: JsonObject,
  ): (file: SourceFile) => Substituted[] {
    const expand = this.expanderFor(templates, context, values);
    return (file) => {
      const fillContext = { expand, isBuilt: BUILT_PLACE.test(file.place) };
      return this.compile(file).map((manifest) => {
        const fill = this.fillers.get(manifest.object);
        const object = fill
          ? withinObject(manifest, () => checkStringData(fillQuietly(file, fill, fillContext) as JsonObject))
          : manifest.object;
        readObjectIdentity(object, manifest.line);
        return { object, line: manifest.line, hasVariables: fill !== undefined };
      });
    };
  }

  /** Replaces the variables in a chart's values, as Flux does in a HelmRelease that a Kustomization applies. */
  inValues(layers: JsonObject[], templates: Record<string, string>, context: object, values: JsonObject): JsonObject[] {
    const fillContext = { expand: this.expanderFor(templates, context, values), isBuilt: true };
    return layers.map((layer) => (compileFields(layer, this.limits)?.(fillContext) ?? layer) as JsonObject);
  }

  private expanderFor(templates: Record<string, string>, context: object, values: JsonObject): FillContext['expand'] {
    const known = new Map<string, string | undefined>();
    const read = (name: string): string | undefined => {
      const template = valueAt(templates, name);
      if (typeof template === 'string')
        return within(`substitute.${name}`, () => this.reader.textTemplate(template)(context));
      const value = valueAt(values, name);
      return typeof value === 'object' ? canonicalJson(value) : value?.toString();
    };
    return createExpander(this.limits, (name) => {
      // Flux removes every newline from a value.
      if (!known.has(name)) known.set(name, read(name)?.replaceAll('\n', ''));
      return known.get(name);
    });
  }

  /** Reads a file's objects, and makes sure that each has its entry in `fillers`. */
  private compile(file: SourceFile): Manifest[] {
    const manifests = this.reader.readUnchecked(file);
    if (manifests.every(({ object }) => this.fillers.has(object))) return manifests;
    // Only a second reading shows which variables are in quotes.
    const marked = file.text.includes('${')
      ? readYaml(file.text, this.limits, markQuotes).flatMap(extractUncheckedManifests)
      : manifests;
    for (const [index, manifest] of manifests.entries()) {
      const { object } = marked[index] ?? manifest;
      const filler = isSwitchedOff(object)
        ? undefined
        : withinObject(manifest, () => compileFields(object, this.limits));
      this.fillers.set(manifest.object, filler);
    }
    return manifests;
  }
}

/** A password may well contain `${text}`, so the name of a variable in a decrypted file is secret. */
function fillQuietly({ isSecret }: SourceFile, fill: Filler, context: FillContext): Json {
  try {
    return fill(context);
  } catch (error) {
    if (!isSecret || !(error instanceof InputError) || !error.facts.missing) throw error;
    throw new InputError(`a variable in it is not set, or a decrypted value only looks like one. ${HOW_TO_ESCAPE}`);
  }
}

export function isSwitchedOff(object: JsonObject): boolean {
  return isDisabledBy(object, SUBSTITUTE_SWITCH);
}

/**
 * Returns the object, unless it is a Secret with a value in `stringData` that is no string. `seal` would refuse that
 * too, but its advice to quote the value does not help with a variable.
 */
function checkStringData(object: JsonObject): JsonObject {
  const values = object.kind === 'Secret' && isJsonObject(object.stringData) ? Object.values(object.stringData) : [];
  if (values.every((value) => typeof value === 'string' || value === null)) return object;
  throw new InputError(
    'with its variables replaced, a value in stringData is a list or a map. For text, put quotes within the variable',
  );
}

/**
 * Runs `work`, and names the object in its errors. The name is taken as it is written, so it contains no variable's
 * value.
 */
function withinObject<T>({ object, line }: Manifest, work: () => T): T {
  const name = `${stringAt(object, 'kind') ?? 'An object'} ${stringAt(object, 'metadata', 'name') ?? 'with no name'}`;
  return atLine(line, () => within(name, work));
}

/** Makes a function that replaces variables with what `lookUp` gives. All its calls share one limit on size. */
export function createExpander(
  limits: Limits,
  lookUp: (name: string) => string | undefined,
): (expression: VariableText) => string {
  let used = 0;
  const reserve = (size: number): void => {
    if (used + size > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
  };
  const evaluate = ({ name, operator, args }: Variable): string => {
    const value = lookUp(name);
    if (value === undefined && !hasDefault(operator)) {
      const message = `the variable ${name} is not set. Set it in substitute or values, or give a default as in \${${name}:=default}. ${HOW_TO_ESCAPE}`;
      throw new InputError(message, undefined, { missing: `values.${name}` });
    }
    const text = applyOperator(operator, value ?? '', args.map(expand), reserve);
    reserve(text.length);
    used += text.length;
    return text;
  };
  const expand = (parts: VariableText): string =>
    parts.map((part) => (typeof part === 'string' ? part : evaluate(part))).join('');
  return expand;
}

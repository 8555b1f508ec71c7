import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import { isJsonObject, sha256, valueAt, type JsonObject } from '../lib/json.js';
import { atLine, InputError, malformedInput } from './errors.js';
import type { SourceFile } from './job.js';
import { extractManifests, extractUncheckedManifests, type Manifest } from './manifests.js';
import { buildSkeleton, noteSlotStyle, SlotFiller, toPlainText } from './template/skeleton.js';
import { compileTemplate, type Template, type TemplateBounds } from './template/template.js';
import { readYaml, type YamlDocument } from './yaml/reader.js';

/** About the bytes that a character of source takes once it is parsed, with the serialized objects that hang on it. */
const PARSED_BYTES = 4;
const ENTRY_BYTES = 1024;

/** A chart prints small documents for each cluster alone. They are quick to parse again, so they go once they are unused. */
const SMALL_LENGTH = 32 * 1024;
const SMALL_UNUSED_MS = 30_000;

type Cache<T extends object> = LoadingCache<T | InputError>;

/** Turns source files into objects. Each distinct text is compiled and parsed once, also when that fails. */
export class FileReader {
  private readonly templates: Cache<Template> = new LoadingCache(IN_MEMORY_BOUND);
  private readonly documents: Cache<YamlDocument[]> = new LoadingCache(IN_MEMORY_BOUND);
  private readonly copies = new WeakMap<JsonObject, JsonObject>();

  constructor(private readonly bounds: TemplateBounds) {}

  /** Throws for those errors in the file that can be found without a cluster. */
  check(file: SourceFile): void {
    if (file.template) this.template(file);
    else this.read(file, {});
  }

  /** Reads a file's objects. They may be shared with other calls, and must not be changed. */
  read(file: SourceFile, context: object): Manifest[] {
    if (file.template) return this.expand(file, context, extractManifests);
    return this.parsed(file).flatMap(extractManifests);
  }

  /** Reads a plain file without checking its objects' names and types, which may still contain variables. */
  readUnchecked(file: SourceFile): Manifest[] {
    return this.parsed(file).flatMap(extractUncheckedManifests);
  }

  /** Puts an object that has no namespace into this one. The copy is cached, so that it is serialized only once. */
  inNamespace(object: JsonObject, namespace: string): JsonObject {
    if (valueAt(object, 'metadata', 'namespace')) return object;
    const known = this.copies.get(object);
    if (known && valueAt(known, 'metadata', 'namespace') === namespace) return known;
    const copy = { ...object, metadata: { ...(object.metadata as JsonObject), namespace } };
    this.copies.set(object, copy);
    return copy;
  }

  /** Compiles a template whose result is plain text. */
  textTemplate(text: string): (context: object) => string {
    const template = cached(this.templates, sha256(text), text, compileTemplate);
    return (context) => toPlainText(template(context, this.bounds));
  }

  /** Renders a chart's values template. */
  readValues(file: SourceFile, context: object): JsonObject {
    const [first, second] = this.expand(file, context, ({ value, line }) => {
      if (value !== null && !isJsonObject(value)) throw malformedInput("a chart's values must be a map", line);
      return [{ object: value ?? {}, line }];
    });
    if (second) throw new InputError('only one YAML document may stand here', second.line);
    return first?.object ?? {};
  }

  /** Runs a template, parses its skeleton and fills in the values. The lines in results and errors are the template's. */
  private expand(
    file: SourceFile,
    context: object,
    extractObjects: (document: YamlDocument) => Manifest[],
  ): Manifest[] {
    const { limits } = this.bounds;
    const expansion = this.template(file)(context, this.bounds);
    const { text, templateLine } = buildSkeleton(expansion);
    const filler = new SlotFiller(expansion.slots, limits);
    const parse = (): YamlDocument[] => readYaml(text, limits, noteSlotStyle);
    const fillDocument = (document: YamlDocument): Manifest[] =>
      atLine(
        (line) => line ?? document.line,
        () => extractObjects({ ...document, value: filler.fill(document.value) }),
      );
    const manifests = atLine(
      (line) => line && templateLine(line),
      () => cached(this.documents, `skeleton ${sha256(text)}`, text, parse).flatMap(fillDocument),
    );
    return manifests.map(({ object, line }) => ({ object, line: templateLine(line) }));
  }

  private parsed(file: SourceFile): YamlDocument[] {
    const ttl = file.text.length < SMALL_LENGTH ? SMALL_UNUSED_MS : undefined;
    return cached(this.documents, file.digest, file.text, (text) => readYaml(text, this.bounds.limits), ttl);
  }

  private template(file: SourceFile): Template {
    return cached(this.templates, file.digest, file.text, compileTemplate);
  }
}

/** Makes a value from a text once. An InputError is cached too, and thrown again on each call. */
function cached<T extends object>(
  cache: Cache<T>,
  key: string,
  text: string,
  make: (text: string) => T,
  ttl?: number,
): T {
  let result = cache.renew(key);
  if (result === undefined) {
    try {
      result = make(text);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      result = error;
    }
    cache.set(key, result, { size: text.length * PARSED_BYTES + ENTRY_BYTES, ttl });
  }
  if (result instanceof InputError) throw result;
  return result;
}

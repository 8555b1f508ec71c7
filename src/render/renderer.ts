import { canonicalJson, digestOf, isJsonObject, stringAt, valueAt, type JsonObject } from '../api/json.js';
import { overLimit } from '../api/limits.js';
import { SYSTEM_NAMESPACES } from '../api/names.js';
import type { Problem } from '../api/reasons.js';
import { HIDDEN, SHOW_SECRETS } from './redact.js';
import { describeEntry, ignoredPaths, sameEntry, type EntryId, type IgnoreRule } from '../api/set.js';
import { chooseVersion } from './addon-version.js';
import { readCatalog, type CatalogFiles } from './catalog-format.js';
import { chartObjects, hookEvents, hooksInOrder, NeedsChart, withoutValuesAt } from './chart-objects.js';
import { InputError, within } from './errors.js';
import { FileReader } from './file-reader.js';
import {
  filesOf,
  type Catalog,
  type ChartSource,
  type Rendered,
  type RenderedObject,
  type RenderedRelease,
  type RenderJob,
  type RenderResult,
  type Source,
  type SourceFile,
} from './job.js';
import { seal, type Sealed } from './manifests.js';
import { withMirroredImages, type Mirror } from './mirrors.js';
import { applyPatches } from './patches.js';
import { publicNames } from './public-names.js';
import { mergeValues, NeedsInput, templateContext } from './template/context.js';
import type { TemplateBounds } from './template/template.js';
import { ValuesChecker } from './values-schema.js';

interface Draft extends Pick<RenderedObject, 'entry' | 'place' | 'sensitive' | 'release' | 'generated'> {
  object: JsonObject;
  /** For an object from a chart, the digest of what Helm was given. */
  input?: string;
  ignoreFields?: IgnoreRule[];
}

interface Prepared {
  files: SourceFile[];
  chart?: ChartSource;
  context: object;
  /** What the user gave for an add-on's chart, over what its template yields. */
  overrides?: JsonObject;
  ignoreFields?: IgnoreRule[];
  version?: string;
}

type Release = Omit<RenderedRelease, 'hooks'>;

/** Sources to the objects that one cluster gets. It keeps what does not vary between clusters. */
export class Renderer {
  private readonly reader: FileReader;
  private readonly values = new ValuesChecker();
  private readonly sealed = new WeakMap<JsonObject, Sealed>();

  constructor(
    private readonly bounds: TemplateBounds,
    private readonly mirrors: readonly Mirror[] = [],
  ) {
    this.reader = new FileReader(bounds);
  }

  render(job: RenderJob): RenderResult {
    try {
      return this.renderOrThrow(job);
    } catch (error) {
      if (error instanceof NeedsChart) return { needs: error.request };
      if (error instanceof NeedsInput) return { needs: error.input };
      return problemOf(job.secretValues ? withoutComputed(error, job) : error);
    }
  }

  /** The first fault in the sources that would show on any cluster. */
  check(sources: readonly Source[]): Problem | undefined {
    try {
      for (const source of sources) {
        for (const file of filesOf(source)) within(file.place, () => this.reader.check(file));
        const schema = 'versions' in source ? source.versions[0]?.valuesSchema : undefined;
        if (schema) within(describeEntry(source.entry), () => this.values.compile(schema));
      }
      return undefined;
    } catch (error) {
      return problemOf(error);
    }
  }

  /** The catalog, if none of its add-ons has such a fault. */
  catalog(files: CatalogFiles): Catalog | Problem {
    try {
      const catalog = readCatalog(files, this.bounds.limits);
      return (
        this.check([...catalog].map(([name, versions]) => ({ entry: { kind: 'Addon', name }, versions }))) ?? catalog
      );
    } catch (error) {
      return problemOf(error);
    }
  }

  private renderOrThrow(job: RenderJob): Rendered {
    const { limits } = this.bounds;
    const entries: Rendered['entries'] = [];
    const releases: Release[] = [];
    let drafts: Draft[] = [];
    const add = (place: string, { ignoreFields }: Prepared, more: () => Draft[]): void =>
      within(place, () => {
        drafts = drafts.concat(more().map((draft) => ({ ...draft, ignoreFields })));
        if (drafts.length > limits.maxObjects) throw new InputError(overLimit('maxObjects', limits));
      });
    for (const source of job.sources) {
      const { entry } = source;
      const prepared = within(describeEntry(entry), () => this.prepare(source, job));
      entries.push({ ...entry, version: prepared.version });
      for (const file of prepared.files)
        add(file.place, prepared, () => this.draft(file, prepared.context, entry, job));
      if (!prepared.chart) continue;
      const { release, objects } = this.draftChart(prepared.chart, prepared, source, job);
      releases.push(release);
      add(describeEntry(entry), prepared, () => objects);
    }
    for (const release of releases) drafts = drafts.concat(missingNamespace(release, drafts));
    const scope = { targetNamespace: job.targetNamespace, limits };
    drafts = applyPatches(drafts, job.setPatches, { ...scope, place: "The set's patches" });
    drafts = applyPatches(drafts, job.bindingPatches, { ...scope, place: "The binding's patches" });
    const all = this.sealAll(drafts);
    const hooks = new Set(
      all.filter(({ object, sealed }) => sealed.release !== undefined && hookEvents(object).length > 0),
    );
    const hooksOf = (entry: EntryId): RenderedRelease['hooks'] =>
      hooksInOrder([...hooks].filter(({ sealed }) => sameEntry(sealed.entry, entry)));
    return {
      entries,
      objects: all.filter((one) => !hooks.has(one)).map(({ sealed }) => sealed),
      releases: releases.map((release) => ({ ...release, hooks: hooksOf(release.entry) })),
    };
  }

  private prepare(source: Source, { inputs, values }: RenderJob): Prepared {
    if ('files' in source) {
      const context = inputs ? templateContext(inputs, mergeValues(values)) : {};
      return { files: source.files, chart: source.chart, context, version: source.chart?.ref.version };
    }
    if (!inputs) throw new Error('an add-on is rendered for a cluster');
    const { name } = source.entry;
    const {
      version,
      files,
      chart,
      ignoreFields,
      valuesSchema,
      values: defaults,
    } = chooseVersion(source.versions, inputs);
    const merged = mergeValues([defaults, ...values]);
    if (valuesSchema) this.values.check(merged, valuesSchema);
    const overrides = valueAt(merged, 'chartValues', name) ?? {};
    if (!isJsonObject(overrides)) throw new InputError(`values.chartValues.${name} must be a map`);
    return {
      files,
      chart,
      version,
      overrides,
      ignoreFields,
      context: templateContext(inputs, merged, { name, version }),
    };
  }

  private draft(file: SourceFile, context: object, entry: EntryId, job: RenderJob): Draft[] {
    const sensitive = entry.kind === 'Secret' || (file.template && job.secretValues);
    return this.reader.read(file, context).map(({ object, line }) => ({
      object,
      entry,
      place: `${file.place}, line ${line}`,
      sensitive: sensitive || object.kind === 'Secret',
    }));
  }

  private draftChart(
    { ref, release: name, namespace, hooks, values: file }: ChartSource,
    prepared: Prepared,
    source: Source,
    job: RenderJob,
  ): { release: Release; objects: Draft[] } {
    const { entry } = source;
    const place = describeEntry(entry);
    const output = job.charts?.[place];
    if (!output) {
      const values = this.chartValues(prepared);
      const isTainted = job.secretValues && values !== this.chartValuesWithoutSecrets(source, job);
      const tainted = isTainted ? { names: publicNames(file ? [file] : [], job.values) } : undefined;
      throw new NeedsChart({ place, ref, release: name, namespace, values, tainted });
    }
    const { input } = output;
    const objects = chartObjects(this.reader, output, namespace)
      .filter(({ object }) => hooks !== 'Skip' || hookEvents(object).length === 0)
      .map((one) => {
        const sensitive = job.secretValues || one.object.kind === 'Secret' || one.generated !== undefined;
        return { ...one, entry, sensitive, release: name, input };
      });
    return { release: { entry, name, namespace, version: ref.version, input }, objects };
  }

  private chartValues({ chart, context, overrides = {} }: Prepared): string {
    const file = chart?.values;
    const own = file ? within(file.place, () => this.reader.readValues(file, context)) : {};
    // A null must reach Helm, where it removes one of the chart's defaults. Merging would drop it.
    return canonicalJson(Object.keys(overrides).length > 0 ? mergeValues([own, overrides]) : own);
  }

  /** A set's entries share its values. If a chart gets the same without the Secrets, then nothing of them reaches it. */
  private chartValuesWithoutSecrets(source: Source, job: RenderJob): string | undefined {
    const values = job.values.filter((_, index) => job.secretLayers?.includes(index) === false);
    try {
      return this.chartValues(this.prepare(source, { ...job, values }));
    } catch (error) {
      if (error instanceof InputError || error instanceof NeedsInput) return undefined;
      throw error;
    }
  }

  private sealAll(drafts: Draft[]): { object: JsonObject; sealed: RenderedObject }[] {
    const { limits } = this.bounds;
    let bytes = 0;
    return drafts.map(({ object, input, generated, ignoreFields, ...origin }) =>
      within(origin.place, () => {
        const sealed = { ...this.seal(object), ...origin };
        if (ignoreFields) sealed.ignored = [...(sealed.ignored ?? []), ...ignoredPaths(ignoreFields, sealed)];
        bytes += Buffer.byteLength(sealed.body);
        if (bytes > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
        if (!generated) return { object, sealed };
        // A generated value may have an input mixed into it, so the inputs stand in for it.
        const hash = digestOf([this.seal(withoutValuesAt(object, generated)).hash, input]);
        const sent = generated.map((path) =>
          object.kind === 'Secret' ? path.replace(/^\/stringData\//, '/data/') : path,
        );
        return { object, sealed: { ...sealed, hash, generated: sent } };
      }),
    );
  }

  private seal(object: JsonObject): Sealed {
    const sealed = this.sealed.get(object) ?? seal(withMirroredImages(object, this.mirrors));
    this.sealed.set(object, sealed);
    return sealed;
  }
}

/** The release's Namespace, unless the set has it already or the chart renders nothing. */
function missingNamespace({ entry, namespace }: Release, drafts: readonly Draft[]): Draft[] {
  const isThere = drafts.some(
    ({ object }) => object.kind === 'Namespace' && stringAt(object, 'metadata', 'name') === namespace,
  );
  if (isThere || SYSTEM_NAMESPACES.has(namespace) || !drafts.some((draft) => sameEntry(draft.entry, entry))) return [];
  const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } };
  return [{ object, entry, place: `${describeEntry(entry)}, its namespace`, sensitive: false }];
}

/** The error without the text that a template worked out, unless that is a name which no secret can have made. */
function withoutComputed(error: unknown, { sources, values }: RenderJob): unknown {
  if (!(error instanceof InputError) || !error.details.computed) return error;
  const { text, after } = error.details.computed;
  if (publicNames(sources.flatMap(filesOf), values).includes(text)) return error;
  const before = error.message.slice(0, error.message.length - text.length - after.length);
  return new InputError(before + HIDDEN + after + SHOW_SECRETS, error.line, error.reason);
}

function problemOf(error: unknown): Problem {
  if (!(error instanceof InputError)) throw error;
  const { retry } = error.details;
  return { reason: error.reason, message: error.message, ...(retry && { retry }) };
}

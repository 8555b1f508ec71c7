import { overLimit } from '../api/limits.js';
import { SYSTEM_NAMESPACES } from '../api/names.js';
import { isSecretKind } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import { describeEntry, ignoredPaths, sameEntry, type EntryId, type IgnoreRule } from '../api/set.js';
import {
  hooksInOrder,
  objectsToInstall,
  sentPointer,
  separateHooks,
  type ChartMarks,
  type SealedDraft,
} from '../charts/helm/output.js';
import { chartOverrides } from '../charts/helm/values.js';
import { canonicalJson, digestOf, stringAt, withoutValuesAt, type JsonObject } from '../lib/json.js';
import { InputError, inputProblem, within, type Labelled } from '../manifests/errors.js';
import { FileReader } from '../manifests/file-reader.js';
import { checkFolder } from '../manifests/folder-checks.js';
import {
  apisDefinedBy,
  contentsOf,
  filesOf,
  labelEntry,
  type AddonArtifact,
  type AddonVersion,
  type Catalog,
  type ChartOutput,
  type ChartRequest,
  type ChartSource,
  type Content,
  type PlacedValues,
  type Rendered,
  type RenderedObject,
  type RenderedRelease,
  type RenderJob,
  type RenderResult,
  type Source,
  type SourceFile,
} from '../manifests/job.js';
import { definedKind } from '../manifests/manifests.js';
import type { MirrorLists } from '../manifests/mirrors.js';
import { applyPatches } from '../manifests/patches/patches.js';
import { HIDDEN, publicNames, redactProblem, SHOW_SECRETS } from '../manifests/redact.js';
import {
  mergeChartValues,
  mergeValues,
  NeedsInput,
  templateContext,
  type ClusterInputs,
  type LateInput,
} from '../manifests/template/context.js';
import type { TemplateBounds } from '../manifests/template/template.js';
import { ValuesChecker } from '../manifests/values-schema.js';
import { Substituter, type Substituted } from '../manifests/variables/substituter.js';
import { readCatalog, type CatalogFiles } from '../sources/catalog/format.js';
import { checkControlPlane } from '../sources/catalog/requirements.js';
import { chooseVersion } from '../sources/catalog/versions.js';
import { withConfigDigests } from './config-digests.js';
import { Sealer } from './sealer.js';

/** An object that is parsed, but not yet patched or serialized. */
interface Draft extends Pick<RenderedObject, 'entry' | 'sensitive' | 'decrypted' | 'release'>, ChartMarks, Labelled {
  object: JsonObject;
  inCrdsFolder?: boolean;
  /** For an object from a chart, the digest of what Helm was given. */
  input?: string;
  ignoreFields?: IgnoreRule[];
}

/** The content that one cluster gets from a source, with the context for its templates. */
interface Prepared extends Content {
  context: object;
  /** The values before they are merged, lowest first. */
  values: JsonObject[];
  /** What an Addon entry's `valuesTemplate` has added to them. */
  templated?: JsonObject;
  version?: string;
}

/** A chart's release before its hooks are told from its other objects. */
type DraftRelease = Omit<RenderedRelease, 'hooks'>;

/** What the sources give before any patch. */
interface DraftedSources {
  entries: Rendered['entries'];
  releases: DraftRelease[];
  drafts: Draft[];
  templatedValues?: Rendered['templatedValues'];
  /** The charts whose output the job does not have yet. */
  missingCharts: ChartRequest[];
}

/** Renders sources into the objects that one cluster gets, and caches what does not vary between clusters. */
export class Renderer {
  private readonly reader: FileReader;
  private readonly substituter: Substituter;
  private readonly values = new ValuesChecker();
  private readonly sealer = new Sealer();

  constructor(private readonly bounds: TemplateBounds) {
    this.reader = new FileReader(bounds);
    this.substituter = new Substituter(this.reader, bounds.limits);
  }

  render(job: RenderJob): RenderResult {
    return attempt(job, () => this.renderOrThrow(job));
  }

  /** For each source, what it puts under the job's values, lowest first. No schema is checked, since this is how to find the value that fails one. */
  listEntryValues(job: RenderJob): PlacedValues[][] | Problem | { needs: LateInput } {
    const listOne = (source: Source): PlacedValues[] => {
      const { entry } = source;
      const prepared = 'files' in source ? this.prepare(source, job) : this.prepareAddon(source, job);
      const { chart, context, version, values, templated } = prepared;
      const placed: PlacedValues[] = [];
      if (chart?.values)
        placed.push({
          place: chart.values.place,
          values: { chartValues: { [entry.name]: this.readValues(chart.values, context) } },
        });
      if ('versions' in source)
        placed.push({ place: `${describeEntry(entry)} ${version}, its defaults`, values: values[0] ?? {} });
      if (templated) placed.push({ place: `${describeEntry(entry)}, valuesTemplate`, values: templated });
      return placed;
    };
    return attempt(job, () => job.sources.map(listOne));
  }

  /** The first problem in the sources that needs no cluster to be found. */
  check(sources: readonly Source[]): Problem | undefined {
    try {
      for (const source of sources) {
        for (const content of contentsOf(source)) this.checkContent(content, source.entry);
        if (!('versions' in source)) continue;
        const { valuesTemplate, versions } = source;
        if (valuesTemplate) within(valuesTemplate, () => this.reader.check(valuesTemplate));
        const schema = versions[0]?.valuesSchema;
        if (schema) within(labelEntry(source.entry), () => this.values.compile(schema));
      }
      return undefined;
    } catch (error) {
      return inputProblem(error);
    }
  }

  /** Reads a catalog, and checks every add-on in it. */
  catalog(files: CatalogFiles): Catalog | Problem {
    try {
      const catalog = readCatalog(files, this.bounds.limits);
      const sources = [...catalog].map(([name, versions]) => ({ entry: { kind: 'Addon', name }, versions }));
      return this.check(sources) ?? catalog;
    } catch (error) {
      return inputProblem(error);
    }
  }

  private checkContent({ files, chart, substitute }: Content, entry: EntryId): void {
    if (substitute) within(labelEntry(entry), () => this.substituter.checkTemplates(substitute));
    for (const file of chart?.values ? [...files, chart.values] : files)
      within(file, () => (substitute && !file.template ? this.substituter.check(file) : this.reader.check(file)));
    if (entry.kind === 'Directory') checkFolder(this.reader, files, entry);
  }

  private renderOrThrow(job: RenderJob): RenderResult {
    const { entries, releases, drafts, templatedValues, missingCharts } = this.draftSources(job);
    if (missingCharts.length > 0) {
      const provided = apisDefinedBy(drafts.map(({ object }) => ({ defines: definedKind(object) })));
      return { needs: missingCharts.map((request) => ({ ...request, provided })) };
    }
    const unpatched = withReleaseNamespaces(drafts, releases);
    const patched = this.patch(unpatched, job);
    const { objects, hooks } = separateHooks(this.sealAll(patched, job.mirrors));
    const finished = job.restartOnChange ? withConfigDigests(objects, job) : objects;
    const rendered: Rendered = {
      entries,
      objects: finished.map(({ sealed }) => sealed),
      releases: releases.map((release) => withOwnHooks(release, hooks)),
      ...(templatedValues && { templatedValues }),
    };
    const patchedAway = job.sources
      .map(({ entry }) => entry)
      .filter((entry) => hasDraftsOf(unpatched, entry) && !hasDraftsOf(patched, entry));
    return patchedAway.length > 0 ? { ...rendered, patchedAway } : rendered;
  }

  private draftSources(job: RenderJob): DraftedSources {
    const drafted: DraftedSources = { entries: [], releases: [], drafts: [], missingCharts: [] };
    for (const source of job.sources) this.draftSource(source, job, drafted);
    return drafted;
  }

  /** Adds the source's files and its chart to `drafted`. The limit on objects is checked after each, to name the culprit. */
  private draftSource(source: Source, job: RenderJob, drafted: DraftedSources): void {
    const { limits } = this.bounds;
    const { entry } = source;
    const prepared = this.prepare(source, job);
    const { version, files, chart, ignoreFields, templated } = prepared;
    if (templated) drafted.templatedValues = { ...drafted.templatedValues, [entry.name]: templated };
    const add = (drafts: Draft[]): void => {
      for (const draft of drafts) drafted.drafts.push({ ...draft, ignoreFields });
      if (drafted.drafts.length > limits.maxObjects) throw new InputError(overLimit('maxObjects', limits));
    };
    drafted.entries.push({ ...entry, version });
    const read = this.readerFor(prepared);
    for (const file of files) within(file, () => add(this.draft(file, read(file), entry, job)));
    if (!chart) return;

    const output = job.charts?.[describeEntry(entry)];
    if (!output) {
      drafted.missingCharts.push(this.requestFor(chart, prepared, source, job));
      return;
    }
    const { release: name, namespace, ref } = chart;
    drafted.releases.push({ entry, name, namespace, version: ref.version, input: output.input });
    const chartDrafts = this.draftChart(chart, output, entry, job);
    within(labelEntry(entry), () => add(chartDrafts));
  }

  /** Applies the set's patches, then its layers', and then the binding's. */
  private patch(drafts: Draft[], job: RenderJob): Draft[] {
    const scope = { targetNamespace: job.targetNamespace, partial: job.partial, limits: this.bounds.limits };
    let patched = applyPatches(drafts, job.setPatches, { ...scope, owner: 'set' });
    for (const { layer, patches } of job.layerPatches ?? [])
      patched = applyPatches(patched, patches, { ...scope, owner: 'set', layer });
    return applyPatches(patched, job.bindingPatches, { ...scope, owner: 'binding' });
  }

  private prepare(source: Source, job: RenderJob): Prepared {
    const { inputs, values } = job;
    if ('files' in source) {
      const context = inputs ? templateContext(inputs, mergeValues(values)) : {};
      return { ...source, context, values, version: source.chart?.ref.version };
    }
    const { chosen, ...prepared } = this.prepareAddon(source, job);
    within(labelEntry(source.entry), () => {
      const merged = mergeValues(prepared.values);
      checkControlPlane(chosen, (inputs as ClusterInputs).cluster, merged);
      if (chosen.valuesSchema) this.values.check(merged, chosen.valuesSchema);
    });
    return prepared;
  }

  /** Chooses the add-on's version, and puts its defaults and the entry's template under the job's values. */
  private prepareAddon(
    source: Source & AddonArtifact,
    { inputs, values }: RenderJob,
  ): Prepared & { chosen: AddonVersion } {
    if (!inputs) throw new Error('an add-on is rendered for a cluster');
    const { entry, versions, valuesTemplate } = source;
    const chosen = within(labelEntry(entry), () => chooseVersion(versions, inputs));
    const contextWith = (all: JsonObject[]): object =>
      templateContext(inputs, mergeValues(all), { name: entry.name, version: chosen.version });
    const result = valuesTemplate && this.readValues(valuesTemplate, contextWith([chosen.values, ...values]));
    const templated = result && chosen.chart ? { chartValues: { [entry.name]: result } } : result;
    const all = [chosen.values, templated ?? {}, ...values];
    return { ...chosen, chosen, values: all, templated, context: contextWith(all) };
  }

  private readValues(file: SourceFile | undefined, context: object): JsonObject {
    return file ? within(file, () => this.reader.readValues(file, context)) : {};
  }

  /** A template gets no variables, or a `${` in one of its values would be taken for one. */
  private readerFor({ substitute, context, values }: Prepared): (file: SourceFile) => Substituted[] {
    const substituting = substitute && this.substituter.forCluster(substitute, context, mergeValues(values));
    return (file) => (substituting && !file.template ? substituting(file) : this.reader.read(file, context));
  }

  private draft(file: SourceFile, manifests: Substituted[], entry: EntryId, job: RenderJob): Draft[] {
    const sensitive = entry.kind === 'Secret' || file.isSecret || (file.template && job.secretValues);
    return manifests.map(({ object, line, hasVariables = false }) => ({
      object,
      entry,
      place: `${file.place}, line ${line}`,
      origin: { ...file.origin, line },
      sensitive: sensitive || (hasVariables && job.secretValues) || isSecretKind(object.kind),
      ...(file.isSecret && { decrypted: true }),
    }));
  }

  private requestFor(chart: ChartSource, prepared: Prepared, source: Source, job: RenderJob): ChartRequest {
    const { values: file } = chart;
    const { entry } = source;
    const values = this.chartValues(prepared, entry);
    const isTainted = job.secretValues && values !== this.chartValuesWithoutSecrets(source, job);
    const tainted = isTainted ? { names: publicNames(file ? [file] : [], job.values) } : undefined;
    return { ...chart, entry, place: describeEntry(entry), values, tainted };
  }

  private draftChart(chart: ChartSource, output: ChartOutput, entry: EntryId, job: RenderJob): Draft[] {
    return objectsToInstall(this.reader, chart, output, entry).map((printed) => {
      const hasOwnValues = Boolean(printed.generated ?? printed.lookedUp);
      const sensitive = job.secretValues || isSecretKind(printed.object.kind) || hasOwnValues;
      return { ...printed, entry, sensitive, release: chart.release, input: output.input };
    });
  }

  private chartValues({ chart, context, values, substitute }: Prepared, entry: EntryId): string {
    const own = this.readValues(chart?.values, context);
    const overrides = within(labelEntry(entry), () => {
      const written = chartOverrides(values, entry.name);
      if (!substitute || entry.kind !== 'HelmChart') return written;
      return this.substituter.inValues(written, substitute, context, mergeValues(values));
    });
    return canonicalJson(mergeChartValues([own, ...overrides]));
  }

  /** A set's entries share its values. If a chart's values are the same without the Secrets, no secret reaches it. */
  private chartValuesWithoutSecrets(source: Source, job: RenderJob): string | undefined {
    const values = job.values.filter((_, index) => job.secretIndexes?.includes(index) === false);
    try {
      return this.chartValues(this.prepare(source, { ...job, values }), source.entry);
    } catch (error) {
      if (error instanceof InputError || error instanceof NeedsInput) return undefined;
      throw error;
    }
  }

  private sealAll(drafts: Draft[], mirrors: MirrorLists | undefined): SealedDraft[] {
    const { limits } = this.bounds;
    let bytes = 0;
    return drafts.map(({ object, input, generated, ignoreFields, origin, inCrdsFolder, ...rest }) =>
      within({ place: rest.place, origin }, () => {
        const sealed = { ...this.sealer.seal(object, mirrors), ...rest };
        if (ignoreFields) sealed.ignored = [...(sealed.ignored ?? []), ...ignoredPaths(ignoreFields, sealed)];
        bytes += Buffer.byteLength(sealed.body);
        if (bytes > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
        if (!generated) return { object, sealed, inCrdsFolder };
        // A generated value may depend on the chart's inputs, so the hash covers those in its place.
        const hash = digestOf([this.sealer.seal(withoutValuesAt(object, generated), mirrors).hash, input]);
        const sent = generated.map((pointer) => sentPointer(object, pointer));
        return { object, sealed: { ...sealed, hash, generated: sent }, inCrdsFolder };
      }),
    );
  }
}

function attempt<T>(job: RenderJob, work: () => T): T | Problem | { needs: LateInput } {
  try {
    return work();
  } catch (error) {
    if (error instanceof NeedsInput) return { needs: error.input };
    return job.secretValues ? withoutComputed(error, job) : inputProblem(error);
  }
}

function withOwnHooks(release: DraftRelease, hooks: readonly SealedDraft[]): RenderedRelease {
  const own = hooks.filter(({ sealed }) => sameEntry(sealed.entry, release.entry));
  return { ...release, hooks: hooksInOrder(own) };
}

function hasDraftsOf(drafts: readonly Draft[], entry: EntryId): boolean {
  return drafts.some((draft) => sameEntry(draft.entry, entry));
}

/** Adds each release's Namespace, unless the set has it already or the chart renders nothing. */
function withReleaseNamespaces(drafts: readonly Draft[], releases: readonly DraftRelease[]): Draft[] {
  const all = [...drafts];
  for (const { entry, namespace } of releases) {
    const isThere = all.some(
      ({ object }) => object.kind === 'Namespace' && stringAt(object, 'metadata', 'name') === namespace,
    );
    if (isThere || SYSTEM_NAMESPACES.has(namespace) || !hasDraftsOf(all, entry)) continue;
    const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } };
    all.push({ object, entry, place: `${describeEntry(entry)}, its namespace`, origin: { entry }, sensitive: false });
  }
  return all;
}

/** The error's Problem with the text that a template computed hidden, unless no secret can have produced that text. */
function withoutComputed(error: unknown, { sources, values }: RenderJob): Problem {
  const problem = inputProblem(error);
  const { text, after } = (error as InputError).facts.computed ?? {};
  if (text === undefined || publicNames(sources.flatMap(filesOf), values).includes(text)) return problem;
  const ending = text + after;
  return redactProblem(problem, (said) => said.slice(0, said.length - ending.length) + HIDDEN + after + SHOW_SECRETS);
}

// Converts Flux's sources: a repository for a Directory, and a chart's address for a HelmChart.
import { catalogSpec } from '../../api/catalog.js';
import type { ChartRef, EntryChart } from '../../api/chart.js';
import { CATALOG_KIND, Label } from '../../api/names.js';
import { describeObject } from '../../api/object.js';
import type { SourceRef } from '../../api/repository.js';
import { stringAt, valueAt } from '../../lib/json.js';
import { withoutFinalSlashes } from '../../lib/urls.js';
import { buildManifest, unknownFields, type Remarks } from '../conversion.js';
import {
  chartSpec,
  describeManifest,
  parseSpec,
  sourceSpec,
  type ChartSpec,
  type FluxReference,
  type SourceSpec,
} from './api.js';
import { pathInSource } from './artifacts.js';
import { carryData, isInPlace } from './data.js';
import type { FluxHelmRelease, LocatedObject } from './objects.js';
import type { ConversionScope } from './scope.js';

const UNKNOWN_CHART: ChartRef = { repository: 'TODO', name: 'TODO', version: 'TODO' };
const NEEDS_FLUX = "The management cluster needs Flux's source-controller, and Outfitter's chart flux.enabled=true";

/** A plain GitRepository becomes an AddonCatalog, which needs no Flux. Any other source stays Flux's to fetch. */
export function convertRepository(from: LocatedObject, reference: FluxReference, scope: ConversionScope): SourceRef {
  const { destination, names, notes } = scope;
  const kind = reference.kind as SourceRef['kind'];
  if (isInPlace(reference.namespace, scope)) {
    notes.push(`It reads ${describeObject(reference)}, so keep that. ${NEEDS_FLUX}`);
    return { kind, name: reference.name };
  }
  const source = scope.objects.find(from, reference);
  const metadata = { name: names.allocate('source', reference, destination), namespace: destination.namespace };
  if (!source) {
    notes.push(
      `${describeObject(reference)} is not in the input. Make it in the set's namespace as ${metadata.name}, or point sourceRef at an AddonCatalog`,
      NEEDS_FLUX,
    );
    return { kind, name: metadata.name };
  }
  const spec = parseSpec(source.object, sourceSpec);
  const git = kind === 'GitRepository' ? toPlainGit(spec) : undefined;
  if (git) {
    const secretRef = spec.secretRef && { name: carryData(source, { kind: 'Secret', ...spec.secretRef }, scope).name };
    const plainHTTP = sendsLoginPlainly(spec) || undefined;
    scope.companions.push(
      buildManifest(CATALOG_KIND, metadata, {
        spec: { git: { ...git, secretRef, plainHTTP }, interval: spec.interval },
      }),
    );
    return { kind: 'AddonCatalog', name: metadata.name };
  }
  scope.companions.push(buildManifest(source.object, metadata, { spec: valueAt(source.object, 'spec') }));
  notes.push(`${kind} ${metadata.name} is a copy. Copy whatever it refers to, such as a Secret, with it`, NEEDS_FLUX);
  return { kind, name: metadata.name };
}

/** The `git` of an AddonCatalog for a GitRepository. Undefined if the repository uses anything that a catalog lacks. */
function toPlainGit(spec: SourceSpec): { url?: string; ref: string } | undefined {
  const { url, ref = {}, provider = 'generic' } = spec;
  // Flux's order of precedence, and its default branch.
  const git = { url, ref: ref.commit ?? ref.name ?? ref.tag ?? ref.branch ?? 'master' };
  const hasOtherFields = unknownFields(spec, 'url ref interval timeout secretRef provider').length > 0;
  if (hasOtherFields || provider !== 'generic' || ref.semver) return undefined;
  return catalogSpec.safeParse({ git }).success ? git : undefined;
}

export function convertChart(release: FluxHelmRelease, scope: ConversionScope): EntryChart {
  const { chart, chartRef } = release.spec;
  if (chart) return fromChartSpec(release, chart.spec, scope);
  if (!chartRef) return unknownChart('it has neither spec.chart nor spec.chartRef', scope);
  if (chartRef.kind !== 'OCIRepository' && chartRef.kind !== 'HelmChart') return unpackagedChart(chartRef, scope);
  const source = scope.objects.find(release, chartRef);
  if (!source) return missingChart(chartRef, scope);
  if (chartRef.kind === 'HelmChart') return fromChartSpec(source, parseSpec(source.object, chartSpec), scope);

  const spec = parseSpec(source.object, sourceSpec);
  const [, repository = '', name = ''] = /^(.*)\/([^/]+)$/.exec(withoutFinalSlashes(spec.url ?? '')) ?? [];
  const version = convertOciVersion(chartRef, spec, scope) ?? installedVersionOf(release) ?? 'TODO';
  return { repository, name, version, ...convertAccess(source, spec, scope) };
}

/** The version or the range that an OCIRepository asks for, if it asks for any. */
function convertOciVersion(
  reference: FluxReference,
  { ref = {} }: SourceSpec,
  { obstacles }: Remarks,
): string | undefined {
  if (ref.digest ?? ref.semverFilter) {
    obstacles.push(`${describeObject(reference)}: a chart is chosen by its version, not by a digest or a filter`);
  }
  // A tag cannot have a plus sign, so Helm writes an underscore.
  const asked = ref.semver ?? ref.tag?.replace('_', '+');
  const version = asked === 'latest' ? undefined : asked;
  if (!version && !ref.digest) obstacles.push(`${describeObject(reference)} follows the tag latest. Give a version`);
  return version;
}

/** The chart's version that Flux has installed, without the digest that it appends for an OCIRepository. */
export function installedVersionOf({ object }: FluxHelmRelease): string | undefined {
  const history = valueAt(object, 'status', 'history');
  return stringAt(Array.isArray(history) ? history[0] : undefined, 'chartVersion')?.replace(/\+[0-9a-f]{12}$/, '');
}

function fromChartSpec(from: LocatedObject, chart: ChartSpec, scope: ConversionScope): EntryChart {
  const known = 'chart version sourceRef interval reconcileStrategy ignoreMissingValuesFiles valuesFiles verify';
  scope.obstacles.push(...unknownFields(chart, known, 'spec.chart.spec'));
  if (valueAt(chart, 'verify')) scope.obstacles.push("verify has no counterpart: a chart's signature is not checked");
  if (chart.sourceRef.kind !== 'HelmRepository') return fromFolder(from, chart, scope);
  if (chart.valuesFiles)
    scope.obstacles.push("valuesFiles is for a chart in a repository's folder. Copy those values into chartValues");
  const version = chart.version || '*';
  const source = scope.objects.find(from, chart.sourceRef);
  if (!source) return { ...missingChart(chart.sourceRef, scope), name: chart.chart, version };
  const spec = parseSpec(source.object, sourceSpec);
  // In a registry, a chart's name may be a path.
  const [name = '', ...folders] = chart.chart.split('/').reverse();
  const repository = [withoutFinalSlashes(spec.url ?? ''), ...folders.reverse()].join('/');
  return { repository, name, version, ...convertAccess(source, spec, scope) };
}

function fromFolder(from: LocatedObject, chart: ChartSpec, scope: ConversionScope): EntryChart {
  if (chart.chart.endsWith('.tgz')) return unpackagedChart(chart.sourceRef, scope);
  if (chart.reconcileStrategy !== 'Revision')
    scope.notes.push("Flux waited for the chart's version to change. The set follows each change of its files");
  if (chart.ignoreMissingValuesFiles)
    scope.notes.push('A missing file in valuesFiles is an error, which it is not in Flux');
  const reference = { ...chart.sourceRef, namespace: chart.sourceRef.namespace ?? from.object.metadata.namespace };
  const sourceRef = convertRepository(from, reference, scope);
  return {
    sourceRef,
    path: pathInSource(chart.chart) || undefined,
    valuesFiles: chart.valuesFiles?.map((path) => pathInSource(path)),
  };
}

/** Converts a chart source's credentials and its use of plain HTTP. */
function convertAccess(
  source: LocatedObject,
  spec: SourceSpec,
  scope: ConversionScope,
): Pick<ChartRef, 'secretRef' | 'plainHTTP'> {
  const { kind, metadata } = source.object;
  const { provider = 'generic', secretRef, certSecretRef, insecure } = spec;
  const carried = 'url type ref interval timeout secretRef certSecretRef insecure provider layerSelector suspend';
  const lost = Object.keys(spec).filter((field) => !carried.split(' ').includes(field) && spec[field] !== false);
  if (provider !== 'generic') lost.push('provider');
  scope.obstacles.push(...lost.map((field) => `${describeManifest(source.object)}: spec.${field} has no counterpart`));
  const plainHTTP = (insecure && spec.url?.startsWith('oci:')) || sendsLoginPlainly(spec) || undefined;
  if (secretRef && certSecretRef && secretRef.name !== certSecretRef.name) {
    const name = scope.names.allocate(
      'Secret',
      { ...metadata, kind, name: `${metadata.name}-chart` },
      scope.destination,
    );
    scope.notes.push(
      `Make the Secret ${name} first, with the label ${Label.values}=true and the keys of the Secrets ${secretRef.name} and ${certSecretRef.name}`,
    );
    return { secretRef: { name }, plainHTTP };
  }
  const secret = secretRef ?? certSecretRef;
  return { secretRef: secret && { name: carryData(source, { kind: 'Secret', ...secret }, scope).name }, plainHTTP };
}

/** Whether the source sends a login over plain HTTP. Flux does so unasked, and Outfitter only with `plainHTTP`. */
function sendsLoginPlainly({ url = '', secretRef }: SourceSpec): boolean {
  return url.startsWith('http:') && secretRef !== undefined;
}

function missingChart(reference: FluxReference, scope: ConversionScope): ChartRef {
  return unknownChart(`${describeObject(reference)} is not in the input, so the chart's address is not known`, scope);
}

function unpackagedChart(reference: FluxReference, scope: ConversionScope): ChartRef {
  return unknownChart(
    `its chart is in ${describeObject(reference)}. Publish it to a chart repository or a registry`,
    scope,
  );
}

function unknownChart(obstacle: string, { obstacles }: ConversionScope): ChartRef {
  obstacles.push(obstacle);
  return UNKNOWN_CHART;
}

// Finds the add-ons and charts that have no version for some step of a Kubernetes upgrade.
import semver from 'semver';
import type { Binding, ResourceStatus } from '../api/binding.js';
import { chartKey } from '../api/chart.js';
import { isProblem } from '../api/reasons.js';
import { describeEntry, sameEntry, strategyOf } from '../api/set.js';
import { describeWithLayer } from '../api/variants.js';
import type { Charts } from '../charts/fetch/downloads.js';
import type { Source } from '../manifests/job.js';
import type { ClusterRevision } from '../revisions/cluster-revision.js';
import type { Revision } from '../revisions/revision.js';
import { adviseExtraVersion, canRunOn, describeNoVersion, type OfferedVersion } from '../sources/catalog/versions.js';

/** The add-ons and charts of a revision that lack a version for a step of a Kubernetes upgrade, each in words. */
export async function findVersionGaps(
  charts: Pick<Charts, 'restore'>,
  revision: ClusterRevision,
  steps: readonly string[],
  installed: readonly ResourceStatus[] = [],
): Promise<string[]> {
  const isOnce = strategyOf(revision.spec) === 'ApplyOnce';
  const gaps = revision.sources.map(async (source) => {
    if (isProblem(source)) return undefined;
    const kept = isOnce
      ? installed.find((resource) => resource.applied && sameEntry(resource, source.entry))
      : undefined;
    const gap = describeGap(await readOffers(charts, revision, source), steps, kept, 'versions' in source);
    return gap ? `${describeWithLayer(revision.spec, source.entry)}: ${gap}` : undefined;
  });
  return (await Promise.all(gaps)).filter((gap) => gap !== undefined);
}

/**
 * Describes the first step that no offered version fits, if there is one. `kept` is what ApplyOnce has installed, which
 * it never replaces.
 */
export function describeGap(
  offers: readonly OfferedVersion[],
  steps: readonly string[],
  kept?: { version?: string },
  isAddon = false,
): string | undefined {
  const usable = kept ? offers.filter(({ version }) => version === kept.version) : offers;
  const [first] = usable;
  const step = steps.find((version) => !usable.some((offer) => canRunOn(offer, version)));
  if (!first || step === undefined) return undefined;
  if (kept)
    return `ApplyOnce keeps version ${first.version}, which is for Kubernetes ${first.kubernetes} and not ${step}`;
  const gap = describeNoVersion(step, usable);
  return isAddon ? `${gap}. ${adviseExtraVersion(step, usable)}` : gap;
}

async function readOffers(
  charts: Pick<Charts, 'restore'>,
  { archives }: Revision,
  source: Source,
): Promise<OfferedVersion[]> {
  if ('versions' in source) return source.versions;
  const archive = source.chart && archives?.get(chartKey(source.chart.ref));
  const chart = archive && (await charts.restore(describeEntry(source.entry), archive));
  if (!chart || isProblem(chart)) return [];
  // Helm also takes a comma for "and".
  const kubernetes = chart.kubeVersion.replace(/\s*,\s*/g, ' ');
  return kubernetes && semver.validRange(kubernetes) ? [{ version: chart.version, kubernetes }] : [];
}

/** Says why a cluster is at a revision that is not the set's newest, for the message on a gap in that revision. */
export function describeOlderRevision(revision: string, binding: Binding | undefined): string {
  return `at revision ${revision}, where ${binding?.spec.revision ? 'a pin' : 'a stopped rollout'} keeps this cluster`;
}

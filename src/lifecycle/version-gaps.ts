import semver from 'semver';
import type { Binding, ResourceStatus } from '../api/binding.js';
import { chartKey } from '../api/chart.js';
import { isInRange } from '../api/kubernetes-versions.js';
import { isProblem } from '../api/reasons.js';
import { describeEntry, sameEntry, strategyOf } from '../api/set.js';
import type { Charts } from '../charts/fetch/downloads.js';
import type { AddonVersion, Source } from '../manifests/job.js';
import type { Revision } from '../revisions/revision.js';
import { noVersionFor } from '../sources/catalog/format.js';

export type Offer = Pick<AddonVersion, 'version' | 'kubernetes'>;

/** The add-ons and charts of a revision that lack a version for a step of a Kubernetes upgrade, each in words. */
export async function versionGaps(
  charts: Pick<Charts, 'restore'>,
  revision: Revision,
  steps: readonly string[],
  installed: readonly ResourceStatus[] = [],
): Promise<string[]> {
  const isOnce = strategyOf(revision.spec) === 'ApplyOnce';
  const gaps = revision.sources.map(async (source) => {
    if (isProblem(source)) return [];
    const kept = isOnce ? installed.find((one) => one.applied && sameEntry(one, source.entry)) : undefined;
    const gap = gapIn(await offersOf(charts, revision, source), steps, kept);
    return gap ? `${describeEntry(source.entry)}: ${gap}` : [];
  });
  return (await Promise.all(gaps)).flat();
}

/** `kept` is what ApplyOnce has installed, which it never replaces. */
export function gapIn(
  offers: readonly Offer[],
  steps: readonly string[],
  kept?: { version?: string },
): string | undefined {
  const usable = kept ? offers.filter(({ version }) => version === kept.version) : offers;
  const [first] = usable;
  const step = steps.find((one) => !usable.some(({ kubernetes }) => isInRange(one, kubernetes)));
  if (!first || step === undefined) return undefined;
  return kept
    ? `ApplyOnce keeps version ${first.version}, which is for Kubernetes ${first.kubernetes} and not ${step}`
    : noVersionFor(step, usable);
}

async function offersOf(charts: Pick<Charts, 'restore'>, { archives }: Revision, source: Source): Promise<Offer[]> {
  if ('versions' in source) return source.versions;
  const archive = source.chart && archives?.get(chartKey(source.chart.ref));
  const chart = archive && (await charts.restore(describeEntry(source.entry), archive));
  if (!chart || isProblem(chart)) return [];
  // Helm also takes a comma for "and".
  const kubernetes = chart.kubeVersion.replace(/\s*,\s*/g, ' ');
  return kubernetes && semver.validRange(kubernetes) ? [{ version: chart.version, kubernetes }] : [];
}

/** For a gap in a revision that is not the set's newest. */
export function describeKept(revision: string, binding: Binding | undefined): string {
  return `at revision ${revision}, where ${binding?.spec.revision ? 'a pin' : 'a stopped rollout'} keeps this cluster`;
}

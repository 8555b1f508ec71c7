// Chooses which version of an add-on a cluster gets.
import semver from 'semver';
import { isInRange, upgradeSteps } from '../../api/kubernetes-versions.js';
import { InputError } from '../../manifests/errors.js';
import type { AddonVersion } from '../../manifests/job.js';
import { lateInput, type ClusterInputs } from '../../manifests/template/context.js';

/** What a choice among versions goes by. A HelmChart's version has no `chart`. */
export type OfferedVersion = Pick<AddonVersion, 'version' | 'kubernetes' | 'allowNextMinor' | 'chart'>;

/**
 * The highest version that is for the cluster's Kubernetes version and, before a held upgrade, for the next one too. If there
 * is none, the highest that may run a minor version behind.
 */
export function chooseVersion(versions: readonly AddonVersion[], inputs: ClusterInputs): AddonVersion {
  const running = (): string => lateInput(inputs, 'kubernetesVersion');
  const fits = ({ kubernetes }: AddonVersion): boolean => kubernetes === undefined || isInRange(running(), kubernetes);
  const lasts = ({ kubernetes }: AddonVersion): boolean => {
    if (!inputs.holdsUpgrade || kubernetes === undefined) return true;
    const [next] = upgradeSteps(running(), lateInput(inputs, 'targetKubernetesVersion'));
    return next === undefined || isInRange(next, kubernetes);
  };
  const sorted = newestFirst(versions);
  const chosen =
    sorted.find((version) => fits(version) && lasts(version)) ??
    sorted.find(fits) ??
    sorted.find((version) => isMinorBehind(version, running()));
  if (chosen) return chosen;
  const message = `${describeNoVersion(running(), versions)}. ${adviseExtraVersion(running(), versions)}`;
  throw new InputError(message, undefined, { reason: 'NoMatchingVersion' });
}

/** Whether a cluster with this Kubernetes version may run the offer. */
export function canRunOn(offer: OfferedVersion, kubernetesVersion: string): boolean {
  return isInRange(kubernetesVersion, offer.kubernetes) || isMinorBehind(offer, kubernetesVersion);
}

/** Whether the offer is not for this Kubernetes version, but is for the minor version before, and may run on it. */
export function isMinorBehind({ kubernetes, allowNextMinor }: OfferedVersion, kubernetesVersion: string): boolean {
  const running = semver.coerce(kubernetesVersion);
  if (!allowNextMinor || !running?.minor || isInRange(kubernetesVersion, kubernetes)) return false;
  return isInRange(`${running.major}.${running.minor - 1}`, kubernetes);
}

export function describeMinorBehind(offer: OfferedVersion, kubernetesVersion: string): string {
  const behind = `${offer.version} is for Kubernetes ${offer.kubernetes}, and runs one minor version behind on ${minorOf(kubernetesVersion)}`;
  return `${behind}. ${adviseExtraVersion(kubernetesVersion, [offer])}`;
}

export function describeNoVersion(kubernetesVersion: string, versions: readonly OfferedVersion[]): string {
  const offer = versions.map(({ version, kubernetes }) => `${version} is for ${kubernetes}`).join(', ');
  return `no version in range is for Kubernetes ${kubernetesVersion} (${offer})`;
}

/** The line that gives an add-on a version for this Kubernetes version. A number that follows Kubernetes' is filled in. */
export function adviseExtraVersion(kubernetesVersion: string, versions: readonly OfferedVersion[]): string {
  const [newest] = newestFirst(versions);
  const wanted = minorOf(kubernetesVersion);
  const nextOf = (version = ''): string => {
    const followsKubernetes = newest?.kubernetes === `1.${semver.coerce(version)?.minor}.x`;
    return followsKubernetes ? `${semver.coerce(version)?.major}.${wanted.split('.')[1]}.0` : 'VERSION';
  };
  const chart = newest && hasOwnChartVersion(newest) ? `, chartVersion: ${nextOf(newest.chart?.ref.version)}` : '';
  const line = `extraVersions: [{version: ${nextOf(newest?.version)}, kubernetes: ${wanted}.x${chart}}]`;
  return `If its maker has a release for ${wanted}, give the entry ${line}`;
}

/** Whether the version has a chart that is numbered differently. */
export function hasOwnChartVersion({ version, chart }: OfferedVersion): boolean {
  return chart !== undefined && chart.ref.version.replace(/^v/, '') !== version;
}

function minorOf(kubernetesVersion: string): string {
  return /\d+\.\d+/.exec(kubernetesVersion)?.[0] ?? kubernetesVersion;
}

export function newestFirst<T extends OfferedVersion>(versions: readonly T[]): T[] {
  return versions.toSorted((a, b) => semver.rcompare(a.version, b.version));
}

/** The versions that some cluster can get. A version is left out if a higher one covers its whole Kubernetes range. */
export function reachableVersions(versions: readonly AddonVersion[]): AddonVersion[] {
  const shadows = (higher: AddonVersion, { version, kubernetes = '*' }: AddonVersion): boolean =>
    semver.gt(higher.version, version) && semver.subset(kubernetes, higher.kubernetes ?? '*');
  return versions.filter((version) => !versions.some((other) => shadows(other, version)));
}

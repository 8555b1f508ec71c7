// Chooses which version of an add-on a cluster gets.
import semver from 'semver';
import { isInRange, upgradeSteps } from '../../api/kubernetes-versions.js';
import { InputError } from '../../manifests/errors.js';
import type { AddonVersion } from '../../manifests/job.js';
import { lateInput, type ClusterInputs } from '../../manifests/template/context.js';

/** The highest version that supports the cluster's Kubernetes version and, before a held upgrade, the next one too. */
export function chooseVersion(versions: readonly AddonVersion[], inputs: ClusterInputs): AddonVersion {
  const running = (): string => lateInput(inputs, 'kubernetesVersion');
  const fits = ({ kubernetes }: AddonVersion): boolean => kubernetes === undefined || isInRange(running(), kubernetes);
  const lasts = ({ kubernetes }: AddonVersion): boolean => {
    if (!inputs.holdsUpgrade || kubernetes === undefined) return true;
    const [next] = upgradeSteps(running(), lateInput(inputs, 'targetKubernetesVersion'));
    return next === undefined || isInRange(next, kubernetes);
  };
  const sorted = versions.toSorted((a, b) => semver.rcompare(a.version, b.version));
  const chosen = sorted.find((version) => fits(version) && lasts(version)) ?? sorted.find(fits);
  if (chosen) return chosen;
  throw new InputError(describeNoVersion(running(), versions), undefined, { reason: 'NoMatchingVersion' });
}

export function describeNoVersion(
  kubernetesVersion: string,
  versions: readonly Pick<AddonVersion, 'version' | 'kubernetes'>[],
): string {
  const offer = versions.map(({ version, kubernetes }) => `${version} is for ${kubernetes}`).join(', ');
  return `no version in range is for Kubernetes ${kubernetesVersion} (${offer})`;
}

/** The versions that some cluster can get. A version is left out if a higher one covers its whole Kubernetes range. */
export function reachableVersions(versions: readonly AddonVersion[]): AddonVersion[] {
  const shadows = (higher: AddonVersion, { version, kubernetes = '*' }: AddonVersion): boolean =>
    semver.gt(higher.version, version) && semver.subset(kubernetes, higher.kubernetes ?? '*');
  return versions.filter((version) => !versions.some((other) => shadows(other, version)));
}

import semver from 'semver';
import { lateInput, type ClusterInputs } from './template/context.js';
import { InputError } from './errors.js';
import type { AddonVersion } from './job.js';

/** The highest version that supports the cluster's Kubernetes version. */
export function chooseVersion(versions: readonly AddonVersion[], inputs: ClusterInputs): AddonVersion {
  const running = (): string => lateInput(inputs, 'kubernetesVersion');
  const chosen = versions
    .toSorted((a, b) => semver.rcompare(a.version, b.version))
    .find(({ kubernetes }) => kubernetes === undefined || semver.satisfies(semver.coerce(running()) ?? '', kubernetes));
  if (chosen) return chosen;
  const offer = versions.map(({ version, kubernetes }) => `${version} is for ${kubernetes}`).join(', ');
  const message = `no version in range is for Kubernetes ${running()} (${offer})`;
  throw new InputError(message, undefined, { reason: 'NoMatchingVersion' });
}

/** The versions that some cluster can get. A version is left out if a higher one covers its whole Kubernetes range. */
export function reachableVersions(versions: readonly AddonVersion[]): AddonVersion[] {
  const shadows = (higher: AddonVersion, { version, kubernetes = '*' }: AddonVersion): boolean =>
    semver.gt(higher.version, version) && semver.subset(kubernetes, higher.kubernetes ?? '*');
  return versions.filter((one) => !versions.some((other) => shadows(other, one)));
}

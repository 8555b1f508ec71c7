import semver from 'semver';
import { stringAt, valueAt } from '../lib/json.js';

/** What a control plane object says of its Kubernetes version. */
export interface ControlPlaneVersions {
  /** The lowest version among the control plane's nodes. Absent until it has a node. */
  running?: string;
  /** The version that the control plane has been told to run. */
  desired?: string;
}

/** From Cluster API 1.14 on, a control plane may list `status.versions` in place of `status.version`. */
export function versionsOfControlPlane(controlPlane: unknown): ControlPlaneVersions {
  const listed = [valueAt(controlPlane, 'status', 'versions')]
    .flat()
    .map((item) => stringAt(item, 'version'))
    .filter((version) => version !== undefined);
  return {
    running: stringAt(controlPlane, 'status', 'version') ?? listed.sort(compareVersions)[0],
    desired: stringAt(controlPlane, 'spec', 'version'),
  };
}

/** Compares the numbers alone, since distributions add suffixes such as -eks-1a2b or +rke2r1. */
export function compareVersions(a: string, b: string): number {
  return semver.compare(semver.coerce(a) ?? '0.0.0', semver.coerce(b) ?? '0.0.0');
}

export function isUpgrading({ running, desired }: ControlPlaneVersions): boolean {
  return running !== undefined && desired !== undefined && compareVersions(desired, running) > 0;
}

/** The steps of an upgrade: each minor version in between, such as `1.35`, and then the target. None if it is no upgrade. */
export function upgradeSteps(running: string, target: string): string[] {
  const from = semver.coerce(running);
  const to = semver.coerce(target);
  if (!from || !to || !semver.gt(to, from)) return [];
  const between = Array.from(
    { length: Math.min(to.minor - from.minor - 1, 100) },
    (_, index) => from.minor + 1 + index,
  );
  return [...between.map((minor) => `${from.major}.${minor}`), target];
}

/**
 * Whether a range such as `1.34.x` admits the version. A version such as `1.34` is admitted if any of its patches is.
 */
export function isInRange(version: string, range = '*'): boolean {
  const [, minor] = /^v?(\d+\.\d+)$/.exec(version) ?? [];
  return minor ? semver.intersects(minor, range) : semver.satisfies(semver.coerce(version) ?? '', range);
}

export function withV(version: string): string {
  return version.replace(/^v?/, 'v');
}

// A remote base's branch or tag can move. So the first build of a repository's commit pins each base to the commit that
// its ref names then, and every later build of that commit uses those. The set's status has the pins beside the build,
// and each cluster has them in its marks.
import * as z from 'zod';
import { sameJson } from '../lib/json.js';
import { newProblem, type Problem } from './reasons.js';
import { shortRevision } from './repository.js';

export const basePin = z.object({
  revision: z.string().describe("The commit, or Flux's revision, of the repository that names the base."),
  base: z.string().describe("A digest of the base's URL and ref."),
  commit: z
    .string()
    .regex(/^[0-9a-f]{40,64}$/)
    .describe('The commit that the ref named when that revision was first built.'),
});

export type BasePin = z.infer<typeof basePin>;

/** A build, a mark or a status. */
interface Pinned {
  bases?: BasePin[];
}

/** The pins of all. Where they disagree about a base, the first counts. */
export function mergePins(all: readonly (Pinned | undefined)[]): BasePin[] | undefined {
  const pins = all.flatMap((pinned) => pinned?.bases ?? []);
  const firsts = pins.filter((pin) => findPin(pins, pin) === pin);
  return firsts.length > 0 ? [...new Set(firsts)] : undefined;
}

export function findPin(pins: readonly BasePin[], { revision, base }: Omit<BasePin, 'commit'>): BasePin | undefined {
  return pins.find((pin) => pin.revision === revision && pin.base === base);
}

/** Whether `pins` has another commit for the same base of the same revision. */
export function isContradicted(pin: BasePin, pins: readonly BasePin[]): boolean {
  const known = findPin(pins, pin);
  return known !== undefined && known.commit !== pin.commit;
}

/** Returns a problem if a commit that the cluster has been given was built again with a base that had moved. */
export function checkBasesUnmoved(
  offered: readonly (Pinned & { entry: string })[],
  inUse: readonly Pinned[],
): Problem | undefined {
  const pins = mergePins(inUse) ?? [];
  for (const { entry, bases = [] } of offered) {
    const moved = bases.find((pin) => isContradicted(pin, pins));
    if (!moved) continue;
    const message = `${entry} at ${shortRevision(moved.revision)} was built again after a remote base had moved, so nothing changes. If this lasts, push a commit, which takes the base as it is now`;
    return newProblem('WaitingForSource', message);
  }
  return undefined;
}

/**
 * The set's `status.bases`. `builds` has an item for each part of the set, and `clusters` one for each cluster. Whoever
 * runs a cluster can edit its marks, so the clusters decide a pin only if all of them agree.
 */
export function nextPins(
  before: Pinned | undefined,
  builds: readonly (Pinned | undefined)[],
  clusters: readonly (Pinned | undefined)[],
): BasePin[] | undefined {
  const reported = clusters.map((cluster) => cluster?.bases ?? []);
  const agreed = reported[0]?.filter((pin) => reported.every((pins) => sameJson(findPin(pins, pin), pin)));
  const built = mergePins(builds) ?? [];
  const revisionsInUse = new Set([built, ...reported].flat().map(({ revision }) => revision));
  const mayBeOfLostBuild = (pin: BasePin): boolean =>
    builds.includes(undefined) && !built.some(({ base }) => base === pin.base);
  const remembered = before?.bases?.filter((pin) => revisionsInUse.has(pin.revision) || mayBeOfLostBuild(pin));
  const pins = mergePins([{ bases: agreed }, { bases: remembered }, { bases: built }]);
  return pins?.sort((a, b) => a.base.localeCompare(b.base) || a.revision.localeCompare(b.revision));
}

// Revisions that were stored with no record of the controller's mirrors were rendered with whichever it had. They get the
// present ones, once, so that a later change of those goes through the waves.
import type { Mirror } from '../api/layers.js';
import { isProblem } from '../api/reasons.js';
import type { RolloutState } from '../api/rollout-state.js';
import type { ResourceSet } from '../api/set.js';
import { withMirrors } from '../revisions/digests.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { StoredRevisions } from './revision-store.js';

/** The revisions keep their ids, so no rollout starts: only the digest by which each is recognized changes. */
export async function recordMirrors(
  store: StoredRevisions,
  set: ResourceSet,
  state: RolloutState,
  mirrors: readonly Mirror[],
): Promise<RolloutState> {
  if (state.coversMirrors) return state;
  const history: RolloutState['history'] = [];
  for (const entry of state.history) {
    const stored = await store.load(set, entry.revision, UNTRACKED);
    const recorded = isProblem(stored) ? undefined : stored.mirrors;
    if (!isProblem(stored) && !recorded) await store.save(set, { ...stored, mirrors });
    const digest = withMirrors(entry.digest ?? entry.revision, recorded ?? mirrors);
    history.push({ ...entry, digest: digest === entry.revision ? undefined : digest });
  }
  return { ...state, history, coversMirrors: true };
}

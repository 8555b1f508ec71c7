// Reads and writes the Secret in which a set's rollout state is stored.
import { rolloutName, SecretType } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { ROLLOUT_FORMAT, rolloutState, type RolloutState } from '../api/rollout-state.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { MAX_UNPACKED_BYTES, packDocument, SecretStore, type SecretFormat } from '../kube/secret-store.js';
import { parseJson } from '../lib/json.js';

export interface StoredRollout {
  /** The state is absent if the set has not had a rollout. */
  state?: RolloutState;
  /** The Secret that a write replaces. An earlier set of this name may have left it. */
  secret?: DataObject;
}

const ADVICE =
  '. Delete it: it is rebuilt from what the clusters run, and an unfinished rollout starts again from its first wave';

export const ROLLOUT_SECRET: SecretFormat<RolloutState> = {
  type: SecretType.rollout,
  key: 'rollout.json.gz',
  version: ROLLOUT_FORMAT,
  maxBytes: MAX_UNPACKED_BYTES,
  decode: (text) => rolloutState.safeParse(parseJson(text)).data,
  unreadable: (name, cause, isNewer) =>
    newProblem('RolloutUnreadable', `The rollout's position, in Secret ${name}, ${cause}${isNewer ? '' : ADVICE}`),
};

export function rolloutSecretOf({ namespace, name }: NamespacedName): NamespacedName {
  return { namespace, name: rolloutName(name) };
}

/** A state that cannot be read is never taken for none: that would send a halted revision everywhere. */
export async function readRollout(client: KubeClient, set: ResourceSet): Promise<StoredRollout | Problem> {
  const stored = await new SecretStore(client, ROLLOUT_SECRET).read(rolloutSecretOf(set.metadata), set);
  return isProblem(stored) ? stored : { state: stored.value, secret: stored.secret };
}

/** The write fails with 409 if the Secret has changed since it was read. */
export async function writeRollout(
  client: KubeClient,
  set: ResourceSet,
  { secret }: StoredRollout,
  state: RolloutState,
): Promise<void> {
  await new SecretStore(client, ROLLOUT_SECRET).write(rolloutSecretOf(set.metadata), secret, packDocument(state), {
    owner: set,
  });
}

async function deleteRollout(client: KubeClient, { secret }: StoredRollout): Promise<void> {
  if (secret?.type === SecretType.rollout) await client.delete(pathOf(SECRETS, secret.metadata), secret.metadata.uid);
}

export interface RolloutStates {
  read(set: ResourceSet): Promise<StoredRollout | Problem>;
  write(set: ResourceSet, before: StoredRollout, state: RolloutState): Promise<void>;
  delete(stored: StoredRollout): Promise<void>;
}

export function rolloutStatesIn(client: KubeClient): RolloutStates {
  return {
    read: (set) => readRollout(client, set),
    write: (set, before, state) => writeRollout(client, set, before, state),
    delete: (stored) => deleteRollout(client, stored),
  };
}

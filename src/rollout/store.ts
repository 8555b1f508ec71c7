import { rolloutName, SecretType } from '../api/names.js';
import { ownerReferenceTo, type DataObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import { ROLLOUT_FORMAT, rolloutState, type RolloutState } from '../api/rollout-state.js';
import type { ResourceSet } from '../api/set.js';
import { opened, packed, unpacked } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { belongsTo } from '../sources/owned-secrets.js';

export interface StoredRollout {
  /** Absent if the set has not had a rollout. */
  state?: RolloutState;
  /** What a write replaces. An earlier set of this name may have left it. */
  secret?: DataObject;
}

const KEY = 'rollout.json.gz';

export function rolloutSecretOf({ namespace, name }: NamespacedName): NamespacedName {
  return { namespace, name: rolloutName(name) };
}

/** A state that cannot be read is never taken for none: that would send a halted revision everywhere. */
export async function readRollout(client: KubeClient, set: ResourceSet): Promise<StoredRollout | Problem> {
  const secret = await client.get<DataObject>(pathOf(SECRETS, rolloutSecretOf(set.metadata)));
  if (!secret || !belongsTo(secret, set)) return { secret };
  const state = decodeRollout(secret);
  if (typeof state !== 'string') return { state, secret };
  return {
    reason: 'RolloutUnreadable',
    message: `The rollout's position, in Secret ${secret.metadata.name}, ${state}`,
  };
}

/** Fails with 409 if the Secret has changed since it was read. */
export async function writeRollout(
  client: KubeClient,
  set: ResourceSet,
  { secret }: StoredRollout,
  state: RolloutState,
): Promise<void> {
  const { namespace, name } = rolloutSecretOf(set.metadata);
  const metadata = {
    name,
    ownerReferences: [ownerReferenceTo(set)],
    resourceVersion: secret?.metadata.resourceVersion,
  };
  const content = { metadata, data: { [KEY]: packed(state) } };
  if (secret) await client.mergePatch(pathOf(SECRETS, { namespace, name }), content, { metadata: 'object' });
  else
    await client.request('POST', pathOf(SECRETS, { namespace }), {
      body: { ...content, type: SecretType.rollout },
      metadata: 'object',
    });
}

export async function deleteRollout(client: KubeClient, { secret }: StoredRollout): Promise<void> {
  if (secret?.type === SecretType.rollout) await client.delete(pathOf(SECRETS, secret.metadata), secret.metadata.uid);
}

/** The state, or what is wrong with it. */
export function decodeRollout({ type, data }: DataObject): RolloutState | string {
  if (type !== SecretType.rollout) return `does not have the type ${SecretType.rollout}`;
  const advice = 'Restore it, or delete it to start from what the clusters have';
  return opened(unpacked(data?.[KEY]), rolloutState, ROLLOUT_FORMAT, advice);
}

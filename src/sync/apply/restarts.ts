import { randomBytes } from 'node:crypto';
import { SecretType } from '../../api/names.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import type { PlacedObject } from '../../inventory/objects.js';
import { STORE_NAMESPACE } from '../../inventory/render-store.js';
import { stampOf, withStamp } from '../../inventory/restart-stamps.js';
import type { KubeClient } from '../../kube/client.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { stringAt } from '../../lib/json.js';
import { catchRefusal } from '../../workload/refusals.js';

/** One for all sets on a cluster, so that sets which share a workload agree on it, and a renamed set rolls nothing. */
const KEY_SECRET = { namespace: STORE_NAMESPACE, name: 'outfitter-restart-key' };
const KEY_BYTES = 32;

/** The objects, with a stamp on each workload that `restartOnChange` applies to. */
export async function stampWorkloads(
  objects: PlacedObject[],
  client: KubeClient,
  dryRun: boolean,
): Promise<PlacedObject[] | Problem> {
  if (!objects.some(({ configDigest }) => configDigest)) return objects;
  const key = await restartKey(client, dryRun);
  if (typeof key !== 'string') return key;
  return objects.map((one) => (one.configDigest ? withStamp(one, stampOf(one.configDigest, key)) : one));
}

/** The cluster's key. The first set to need it creates it. */
async function restartKey(client: KubeClient, dryRun: boolean): Promise<string | Problem> {
  const read = (): Promise<object | undefined> => client.get(pathOf(SECRETS, KEY_SECRET));
  const create = async (): Promise<object | undefined> => {
    const data = { key: randomBytes(KEY_BYTES).toString('base64') };
    const type = SecretType.restartKey;
    const body = { apiVersion: 'v1', kind: 'Secret', metadata: KEY_SECRET, type, immutable: true, data };
    if (dryRun) return body;
    const secrets = pathOf(SECRETS, { namespace: STORE_NAMESPACE });
    return (await client.request<object>('POST', secrets, { body }).catch(ignoring(409))) ?? read();
  };
  const secret = await read()
    .then((found) => found ?? create())
    .catch(catchRefusal);
  const key = stringAt(secret, 'data', 'key') ?? '';
  if (Buffer.byteLength(key, 'base64') >= KEY_BYTES) return key;
  const cause =
    secret instanceof ApiError
      ? `cannot be read or created: ${secret.message}`
      : 'is damaged. Delete it, which rolls the workloads once';
  const message = `The key for restartOnChange in the workload cluster, Secret ${STORE_NAMESPACE}/${KEY_SECRET.name}, ${cause}`;
  return newProblem('RecordUnreadable', message);
}

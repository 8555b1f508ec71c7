// Stamps workloads for `restartOnChange`, with a key that is stored in the workload cluster.
import { randomBytes } from 'node:crypto';
import { SecretType } from '../../api/names.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import type { PlacedObject } from '../../inventory/objects.js';
import { STORE_NAMESPACE } from '../../inventory/render-store.js';
import { computeStamp, withStamp } from '../../inventory/restart-stamps.js';
import type { KubeClient } from '../../kube/client.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { stringAt } from '../../lib/json.js';
import { deleteCommand } from '../../workload/commands.js';
import { catchRefusal } from '../../workload/refusals.js';

/**
 * All sets on a cluster use one key, so that sets which share a workload agree on its stamp, and a renamed set rolls
 * nothing.
 */
const KEY_SECRET = { namespace: STORE_NAMESPACE, name: 'outfitter-restart-key' };
const KEY_BYTES = 32;

/** The objects, with a stamp on each workload that `restartOnChange` applies to. */
export async function stampWorkloads(
  objects: PlacedObject[],
  client: KubeClient,
  dryRun: boolean,
): Promise<PlacedObject[] | Problem> {
  if (!objects.some(({ configDigest }) => configDigest)) return objects;
  const key = await loadRestartKey(client, dryRun);
  if (typeof key !== 'string') return key;
  return objects.map((object) =>
    object.configDigest ? withStamp(object, computeStamp(object.configDigest, key)) : object,
  );
}

async function loadRestartKey(client: KubeClient, dryRun: boolean): Promise<string | Problem> {
  const secret = await readOrCreateSecret(client, dryRun).catch(catchRefusal);
  if (secret instanceof ApiError) return unusableKey(`cannot be read or created: ${secret.message}`);
  const key = stringAt(secret, 'data', 'key') ?? '';
  const isDamaged = Buffer.byteLength(key, 'base64') < KEY_BYTES;
  if (!isDamaged) return key;
  const command = deleteCommand({ apiVersion: 'v1', kind: 'Secret', ...KEY_SECRET });
  return unusableKey(`is damaged. Delete it, which rolls the workloads once: ${command}`);
}

/** The first set to need the key creates its Secret. A dry run makes up a key and stores nothing. */
async function readOrCreateSecret(client: KubeClient, dryRun: boolean): Promise<object | undefined> {
  const read = (): Promise<object | undefined> => client.get(pathOf(SECRETS, KEY_SECRET));
  const existing = await read();
  if (existing) return existing;

  const data = { key: randomBytes(KEY_BYTES).toString('base64') };
  const type = SecretType.restartKey;
  const body = { apiVersion: 'v1', kind: 'Secret', metadata: KEY_SECRET, type, immutable: true, data };
  if (dryRun) return body;

  const secrets = pathOf(SECRETS, { namespace: STORE_NAMESPACE });
  const created = await client.request<object>('POST', secrets, { body }).catch(ignoring(409));
  return created ?? read();
}

function unusableKey(cause: string): Problem {
  const message = `The key for restartOnChange in the workload cluster, Secret ${STORE_NAMESPACE}/${KEY_SECRET.name}, ${cause}`;
  return newProblem('RecordUnreadable', message);
}

import { setTimeout as sleep } from 'node:timers/promises';
import { stringAt, valueAt } from '../api/json.js';
import type { Connection } from '../clusters/connection.js';
import type { PlacedObject } from '../inventory/objects.js';
import { refusal, type ApplyError } from './errors.js';

const ESTABLISH_MS = 10_000;

/** Waits until the kind that a CRD defines is served. Discovery shows that without sending the whole CRD back. */
export async function untilEstablished(
  { client, discovery }: Connection,
  path: string,
  object: PlacedObject,
): Promise<ApplyError | undefined> {
  const { defines } = object;
  if (!defines) return undefined;
  // The CRD may have been deleted since its kind was last seen.
  for (const version of defines.versions) discovery.forget(`${defines.group}/${version}`);
  const served = async (version: string): Promise<boolean> =>
    (await discovery.find(`${defines.group}/${version}`, defines.kind))?.plural === defines.plural;
  const deadline = Date.now() + ESTABLISH_MS;
  for (let waitMs = 10; !(await Promise.all(defines.versions.map(served))).every(Boolean); waitMs *= 1.5) {
    const conditions = waitMs > 200 ? valueAt(await client.get(path), 'status', 'conditions') : undefined;
    const names = Array.isArray(conditions)
      ? conditions.find((c) => stringAt(c, 'type') === 'NamesAccepted')
      : undefined;
    if (stringAt(names, 'status') === 'False') return refusal(object, 'refused', stringAt(names, 'message') ?? '');
    if (Date.now() > deadline) return refusal(object, 'absent', 'it is not established yet');
    await sleep(Math.min(waitMs, 500));
  }
  return undefined;
}

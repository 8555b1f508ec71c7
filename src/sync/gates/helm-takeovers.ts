// Finds the changes in the takeover of a Helm release that no dry run of its objects shows.
import { parse } from 'yaml';
import { hasVersion, readHelmRelease, type DeployedObject } from '../../charts/release/helm-storage.js';
import { desiredRelease, waitsForHooks, type DesiredRelease } from '../../charts/release/releases.js';
import type { DesiredState } from '../../inventory/delta.js';
import type { PlacedObject } from '../../inventory/objects.js';
import { isJsonObject, parseJson, valueAt, withoutValuesAt, type JsonObject } from '../../lib/json.js';
import type { ApplyContext } from '../../workload/context.js';
import { hasAnyObject } from '../recovery.js';

/** This is the main thread. A longer manifest is a CRD's, which changes with its chart's version. */
const MAX_PARSED_LENGTH = 128 * 1024;

/** Whether the set would take over a release with another version of its chart, a further object, or a field less. */
export async function changesHelmRelease(context: ApplyContext, desired: DesiredState): Promise<boolean> {
  for (const release of desired.releases) {
    if (await changesRelease(context, desiredRelease(release, desired.objects))) return true;
  }
  return false;
}

async function changesRelease(context: ApplyContext, release: DesiredRelease): Promise<boolean> {
  const deployed = await readHelmRelease(context.connection.client, release);
  // Helm's record outlasts a takeover, and then no longer says what runs.
  if (!deployed || (await hasAnyObject(context, release.objects))) return false;
  if (!hasVersion(deployed, release.version)) return true;
  return release.objects.filter(waitsForHooks).some((object) => {
    const namesakes = deployed.objects.filter(({ kind, name }) => kind === object.kind && name === object.name);
    return namesakes.every((earlier) => dropsFieldOf(earlier, object));
  });
}

export function dropsFieldOf({ text }: Pick<DeployedObject, 'text'>, { body }: Pick<PlacedObject, 'body'>): boolean {
  if (text.length > MAX_PARSED_LENGTH) return false;
  const manifest = readManifest(text);
  if (!manifest) return true;
  // A body is sent without its namespace, and a Secret's `stringData` as `data`.
  const earlier = withoutValuesAt(manifest, ['/metadata/namespace', '/stringData']);
  const wanted = parseJson(body);
  return lacks(wanted, earlier) || lacks(valueAt(wanted, 'data'), manifest.stringData);
}

/** Undefined if the text cannot be read, or has more aliases than is safe. */
function readManifest(text: string): JsonObject | undefined {
  try {
    const manifest: unknown = parse(text, { uniqueKeys: false, merge: true, logLevel: 'error' });
    return isJsonObject(manifest) ? manifest : undefined;
  } catch {
    return undefined;
  }
}

/** Whether `earlier` has a value in a place where `wanted` has none. */
function lacks(wanted: unknown, earlier: unknown): boolean {
  if (earlier === undefined || earlier === null) return false;
  if (Array.isArray(earlier)) {
    return earlier.some((item, index) => lacks(Array.isArray(wanted) ? wanted[index] : undefined, item));
  }
  if (isJsonObject(earlier)) return Object.entries(earlier).some(([key, value]) => lacks(valueAt(wanted, key), value));
  return wanted === undefined || wanted === null;
}

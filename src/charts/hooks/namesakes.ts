// A hook may have the kind and name of an ordinary object of its chart, as when a placeholder for a webhook gets its rules
// once all else is installed. Helm replaces the one with the other. Here they are forms of one object, which the sync
// writes in turn, so it is repaired, shared and pruned like any other.
import type { Inventory } from '../../api/inventory.js';
import { sameEntry } from '../../api/set.js';
import { byObjectKey, needsOptIn, objectKey, type ObjectForms, type PlacedObject } from '../../inventory/objects.js';
import { isWebhookOrPolicy } from '../../inventory/stages.js';
import type { RenderedObject, RenderedRelease } from '../../manifests/job.js';
import { hooksFor, releaseOf, type DesiredRelease } from '../release/releases.js';
import { isProcess } from './states.js';

/**
 * Each object in the form that it has once its chart's hooks have run. With `takesTurns` off, it is written in that form
 * only, as by ApplyOnce and in a dry run.
 */
export function inFinalForms(
  objects: readonly PlacedObject[],
  releases: readonly RenderedRelease[],
  takesTurns: boolean,
): PlacedObject[] {
  return objects.map((object) => {
    const { namesakes, ...ordinary } = object;
    const release = releases.find(({ entry }) => sameEntry(entry, object.entry));
    if (!namesakes || !release || isProcess(object) || needsOptIn(object)) return namesakes ? ordinary : object;

    // Helm deletes the one and creates the other, so they may differ in an immutable field.
    const { namespace, plural, entries } = object;
    const place = (form: RenderedObject): PlacedObject => ({ ...form, namespace, plural, entries, recreate: true });
    const hooks = namesakes.map(place);
    const event = (release.render?.revision ?? 1) === 1 ? 'install' : 'upgrade';
    const lasting = hooksFor(release.hooks, { phase: 'post', event }).filter((hook) => !hook.deleteOnSuccess);
    const final = findLastForm(hooks, lasting) ?? place(ordinary);
    return { ...final, forms: { ordinary: place(ordinary), hooks, final, takesTurns } };
  });
}

/** The object in the form that it is to have at the point which its chart's hooks have reached. */
export function inPresentForm(
  object: PlacedObject,
  inventory: Inventory | undefined,
  releases: readonly DesiredRelease[],
): PlacedObject {
  const { forms, renew } = object;
  if (!forms?.takesTurns) return object;
  const release = releases.find(({ entry }) => sameEntry(entry, object.entry));
  const { run } = releaseOf(inventory, object.entry) ?? {};
  const hooks = release && run?.digest === release.digest ? hooksFor(release.hooks, run) : [];
  const awaitsServer = run?.phase === 'post' && !run.hasReadyWorkloads && isWebhookOrPolicy(object);
  const reached = awaitsServer ? undefined : findLastForm(forms.hooks, hooks.slice(0, (run?.done ?? 0) + 1));
  const form = reached ?? (findLastForm(forms.hooks, hooks) ? forms.ordinary : forms.final);
  const isHooksTurn = reached !== undefined;
  return form.hash === object.hash ? { ...object, isHooksTurn } : { ...form, forms, renew, isHooksTurn };
}

/** The objects that have yet to be written in their present form. `isUntried` says that no write has been planned. */
export function findUnwrittenForms(
  inventory: Inventory | undefined,
  release: DesiredRelease,
): { hash: string; isUntried: boolean }[] {
  const withForms = release.objects.filter(({ forms }) => forms?.takesTurns);
  if (withForms.length === 0) return [];
  const recorded = byObjectKey(inventory?.objects ?? []);
  return withForms.flatMap((object) => {
    const { hash } = inPresentForm(object, inventory, [release]);
    const known = recorded.get(objectKey(object));
    const isSettled = !known || (known.pending === undefined && (known.left?.wanted ?? known.hash) === hash);
    return isSettled ? [] : [{ hash, isUntried: known.pending !== hash }];
  });
}

function findLastForm(forms: ObjectForms['hooks'], hooks: readonly { hash: string }[]): PlacedObject | undefined {
  return hooks.map(({ hash }) => forms.find((form) => form.hash === hash)).findLast((form) => form !== undefined);
}

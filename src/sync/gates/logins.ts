// Recognises a change of nothing but secret values, such as a corrected password. No gate delays that, since whatever
// the gate waits for may itself be waiting for the login.
import { diffInventory, droppedObjects, type DesiredState } from '../../inventory/delta.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { differences, ownValueAt, parseExactJson, type Json } from '../../lib/json.js';

/** What one changed field is. A workload is restarted for new secret values by an annotation of its Pods. */
type FieldChange = 'secret' | 'restart' | 'other';

const POD_ANNOTATIONS = '/spec/template/metadata/annotations/';

/** `secrets` are the values that the render has from Secrets. */
export async function changesOnlySecretValues(
  store: InventoryStore,
  desired: DesiredState,
  secrets: readonly string[],
): Promise<boolean> {
  const { base, toApply } = diffInventory(store.inventory, desired);
  if (droppedObjects(base).length > 0) return false;

  const recorded = byObjectKey(base.objects);
  const changes: FieldChange[][] = [];
  for (const object of toApply) {
    const before = await store.contents.get(objectKey(object), recorded.get(objectKey(object))?.hash);
    if (!before) return false;
    changes.push(classifyFields(before, object, secrets));
  }
  const kinds = new Set(changes.flat());
  return kinds.has('secret') && !kinds.has('other');
}

/** Classifies each field that differs between two forms of an object, but for those that its chart generates. */
export function classifyFields(
  before: Pick<PlacedObject, 'body'>,
  { body, apiVersion, kind, generated = [] }: Pick<PlacedObject, 'body' | 'apiVersion' | 'kind' | 'generated'>,
  secrets: readonly string[],
): FieldChange[] {
  const old = parseExactJson(before.body);
  const current = parseExactJson(body);
  const isSecret = apiVersion === 'v1' && kind === 'Secret';
  const pointers = differences(old, current).filter((pointer) => !generated.includes(pointer));
  return pointers.map((pointer) => {
    if (isSecret && pointer.startsWith('/data')) return 'secret';
    if (pointer.startsWith(POD_ANNOTATIONS)) return 'restart';
    const isGained = (secret: string): boolean => hasText(current, pointer, secret) && !hasText(old, pointer, secret);
    return secrets.some(isGained) ? 'secret' : 'other';
  });
}

function hasText(object: Json, pointer: string, text: string): boolean {
  const value = ownValueAt(object, pointer);
  return typeof value === 'string' && value.includes(text);
}

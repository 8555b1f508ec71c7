// The ConfigMaps and Secrets that Flux's objects refer to. A set reads them in its own namespace.
import { Label } from '../../api/names.js';
import { describeObject } from '../../api/object.js';
import { valueAt } from '../../lib/json.js';
import { buildManifest } from '../conversion.js';
import type { DataReference } from './api.js';
import type { LocatedObject } from './objects.js';
import type { ConversionScope } from './scope.js';

/**
 * Makes a ConfigMap or a Secret available to the set, and returns the name under which the set finds it. A ConfigMap is
 * copied. A Secret is never read, so copying it is left to the user.
 */
export function carryData(
  from: LocatedObject,
  { kind, name, optional }: DataReference,
  scope: ConversionScope,
): string {
  const { destination, names, objects, notes, obstacles } = scope;
  const original = { kind, name, namespace: from.object.metadata.namespace };
  const label = `the label ${Label.values}=true`;
  if (isInPlace(original.namespace, scope)) {
    if (kind === 'Secret') notes.push(`Give the Secret ${name} ${label} first`);
    return name;
  }
  const newName = names.allocate(kind, original, destination);
  const source = objects.find(from, original);
  if (source) {
    const metadata = { name: newName, namespace: destination.namespace };
    scope.companions.push(buildManifest(source.object, metadata, { data: valueAt(source.object, 'data') }));
    notes.push(`The ConfigMap ${newName} is a copy of ${describeObject(original)}, and does not follow it`);
    return newName;
  }

  let advice = `Copy ${describeObject(original)} to the set's namespace first, as ${newName}`;
  if (kind === 'Secret') advice += `, with ${label}`;
  // A set that lacks optional data would go ahead without it.
  if (optional) obstacles.push(`${advice}, if it exists. It is optional, so the set would not wait for it`);
  else notes.push(advice);
  return newName;
}

/** Whether an object that Flux refers to in this namespace is already where the set will look for it. */
export function isInPlace(namespace: string | undefined, { destination }: ConversionScope): boolean {
  return destination.isBesideFlux && namespace === destination.namespace;
}

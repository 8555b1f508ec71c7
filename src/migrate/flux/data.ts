// The ConfigMaps and Secrets that Flux's objects refer to. A set reads them in its own namespace.
import { Label } from '../../api/names.js';
import { describeObject } from '../../api/object.js';
import { valueAt } from '../../lib/json.js';
import { manifestOf } from '../conversion.js';
import type { DataReference } from './api.js';
import type { Located } from './objects.js';
import type { ConversionScope } from './scope.js';

/** The name under which the set finds the data. A ConfigMap is copied. A Secret is never read, so it is left to the user. */
export function carryData(from: Located, { kind, name, optional }: DataReference, scope: ConversionScope): string {
  const { destination, names, objects, notes, obstacles } = scope;
  const original = { kind, name, namespace: from.object.metadata.namespace };
  const label = `the label ${Label.values}=true`;
  if (isInPlace(original.namespace, scope)) {
    if (kind === 'Secret') notes.push(`Give the Secret ${name} ${label} first`);
    return name;
  }
  const ours = names.of(kind, original, destination);
  const copy = `Copy ${describeObject(original)} to the set's namespace first, as ${ours}`;
  const found = objects.find(from, original);
  if (found) {
    const metadata = { name: ours, namespace: destination.namespace };
    scope.companions.push(manifestOf(found.object, metadata, { data: valueAt(found.object, 'data') }));
    notes.push(`The ConfigMap ${ours} is a copy of ${describeObject(original)}, and does not follow it`);
  } else {
    // A set that misses optional data would go ahead without it.
    (optional ? obstacles : notes).push(
      `${copy}${kind === 'Secret' ? `, with ${label}` : ''}${optional ? ', if it exists. It is optional, so the set would not wait for it' : ''}`,
    );
  }
  return ours;
}

export function isInPlace(namespace: string | undefined, { destination }: ConversionScope): boolean {
  return destination.isBesideFlux && namespace === destination.namespace;
}

// The ConfigMaps and Secrets that Flux's objects refer to. A set reads them in its own namespace.
import { Label } from '../../api/names.js';
import { describeObject } from '../../api/object.js';
import { valueAt } from '../../lib/json.js';
import { buildManifest, type Copy } from '../conversion.js';
import type { DataReference } from './api.js';
import type { LocatedObject } from './objects.js';
import type { ConversionScope } from './scope.js';

/**
 * Makes a ConfigMap or a Secret available to the set, and returns the reference by which the set finds it. A ConfigMap whose
 * values are known is written out. Anything else is copied by the steps. `keys` renames a Secret's keys on the way.
 */
export function carryData(
  from: LocatedObject,
  { kind, name, optional }: DataReference,
  scope: ConversionScope,
  keys?: Copy['keys'],
): DataReference {
  const { destination, names, objects, notes, copies } = scope;
  const original = { kind, name, namespace: from.object.metadata.namespace };
  const label = `the label ${Label.values}=true`;
  if (isInPlace(original.namespace, scope) && !keys) {
    if (kind === 'Secret') notes.push(`Give the Secret ${name} ${label} first`);
    if (kind === 'Secret' && !optional) copies.push({ ...original, home: from.home });
    return { kind, name, optional };
  }
  const metadata = { name: names.allocate(kind, original, destination), namespace: destination.namespace };
  const source = objects.find(from, original);
  const data = valueAt(source?.object, 'data');
  if (source && kind === 'ConfigMap' && !Object.values(data ?? {}).includes(null)) {
    scope.companions.push(buildManifest(source.object, metadata, { data }));
    notes.push(`The ConfigMap ${metadata.name} is a copy of ${describeObject(original)}, and does not follow it`);
    return { kind, name: metadata.name, optional };
  }

  if (valueAt(source?.object, 'hasWrongName'))
    scope.obstacles.push(
      `the name of ${describeObject(original)} ends in a hash of its decrypted content, which is not known here. Run migrate on the cluster, or move those values to the set's valueFiles`,
    );
  copies.push({ ...original, home: from.home, to: metadata, keys });
  const labelled = kind === 'Secret' ? `, with ${label}` : '';
  notes.push(`The steps copy ${describeObject(original)} to the set's namespace, as ${metadata.name}${labelled}`);
  // A set that lacks optional data would go ahead without it, before the copy is made.
  if (optional) notes.push(`The set needs ${metadata.name}, which was optional. If that does not exist, take it out`);
  return { kind, name: metadata.name };
}

/** Whether an object that Flux refers to in this namespace is already where the set will look for it. */
export function isInPlace(namespace: string | undefined, { destination }: ConversionScope): boolean {
  return destination.isBesideFlux && namespace === destination.namespace;
}

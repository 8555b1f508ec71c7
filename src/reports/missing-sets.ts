import { diffChars } from 'diff';
import { setOfBinding, type Binding } from '../api/binding.js';
import type { NamespacedName } from '../api/object.js';

/** How many letters a misspelt name may have too many or too few. A wrong letter counts twice. */
const MAX_SLIP = 2;

/** Says that a binding's set does not exist, and which of the `known` sets may be meant. */
export function explainMissingSet(
  binding: Binding,
  known: readonly NamespacedName[],
): { message: string; hasHint: boolean } {
  const wanted = setOfBinding(binding);
  const fact = `AddonBinding ${binding.metadata.name} does nothing, since namespace ${wanted.namespace} has no set ${wanted.name}`;
  const meant =
    known.find(({ name }) => name === wanted.name) ??
    known.find(({ name, namespace }) => namespace === wanted.namespace && isNear(name, wanted.name)) ??
    known.find(({ name }) => isNear(name, wanted.name));
  if (!meant) return { message: fact, hasHint: false };
  const fields = [
    meant.name !== wanted.name && `setName: ${meant.name}`,
    meant.namespace !== wanted.namespace && `setNamespace: ${meant.namespace}`,
  ];
  return { message: `${fact}. It may need ${fields.filter(Boolean).join(' and ')}`, hasHint: true };
}

function isNear(a: string, b: string): boolean {
  return diffChars(a, b, { maxEditLength: MAX_SLIP }) !== undefined;
}

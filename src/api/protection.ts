// The annotations with which users protect an object from deletion.
import { Annotation } from './names.js';
import type { KubeObject } from './object.js';

export type Annotations = Record<string, string> | undefined;

/** A misspelt "disabled" must protect too. */
export function isMarkedToStay(annotations: Annotations): boolean {
  return markOf(annotations) !== undefined;
}

/** The annotation that protects an object. Outfitter's own decides; without it, Flux's counts. */
export function markOf(annotations: Annotations): string | undefined {
  const key = [Annotation.prune, Annotation.fluxPrune].find((one) => annotations?.[one] !== undefined);
  return key && annotations?.[key] !== 'enabled' ? key : undefined;
}

/** An object's annotations, with the one that Flux also takes as a label. */
export function marksOf({ annotations, labels }: KubeObject['metadata']): Annotations {
  const label = labels?.[Annotation.fluxPrune];
  return label === undefined ? annotations : { [Annotation.fluxPrune]: label, ...annotations };
}

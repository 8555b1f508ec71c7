// The annotations with which users protect an object from deletion.
import { Annotation } from './names.js';
import type { KubeObject } from './object.js';

export type Annotations = Record<string, string> | undefined;

/** Whether the annotations protect their object from deletion. */
export function isMarkedToStay(annotations: Annotations): boolean {
  return findProtectingMark(annotations) !== undefined;
}

/**
 * The key of the annotation that protects an object, if any. Outfitter's own annotation decides, and without it Flux's
 * does. Any value but "enabled" protects, so that a misspelt "disabled" does too.
 */
export function findProtectingMark(annotations: Annotations): string | undefined {
  for (const key of [Annotation.prune, Annotation.fluxPrune]) {
    const value = annotations?.[key];
    if (value !== undefined) return value === 'enabled' ? undefined : key;
  }
  return undefined;
}

/** An object's annotations, and Flux's prune label as if it were one, since Flux accepts either. */
export function readProtectionMarks({ annotations, labels }: KubeObject['metadata']): Annotations {
  const label = labels?.[Annotation.fluxPrune];
  return label === undefined ? annotations : { [Annotation.fluxPrune]: label, ...annotations };
}

import { listAdvice, type Advice } from '../../render/addon-advice.js';

/**
 * The note on one cluster's diff. What delays a change, and the add-ons' notes, matter only if there is a change. An unmet
 * prerequisite always does, since an edit of a provider object can cause one and change no object.
 */
export function composeNote(delay: string | undefined, advice: Advice, hasChanges: boolean): string | undefined {
  const sentences = hasChanges ? [delay, ...listAdvice(advice)] : (advice.unmetPrerequisites ?? []);
  return sentences.filter(Boolean).join('. ') || undefined;
}

// Git, ssh and kustomize repeat their input in their errors, and what a server has sent, in forms that no search for a
// secret would find. So a message shows none of what they print but the phrases that are known to be their own.
import { shorten } from './text.js';

const MAX_CAUSE = 600;

export const UNKNOWN_CAUSE = 'it failed for a cause that Outfitter does not know';

/**
 * The phrases that occur in the output, each once and in their order there. A phrase is a regular expression that must not
 * match free text.
 */
export function knownPhrases(output: string, phrases: readonly string[]): string | undefined {
  const found = output.match(new RegExp(String.raw`(?<!\w)(?:${phrases.join('|')})(?!\w)`, 'g'));
  return found ? shorten([...new Set(found)].join(': '), MAX_CAUSE) : undefined;
}

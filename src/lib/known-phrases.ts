// The errors of Git, ssh and kustomize repeat their input, and what a server has sent, in forms that no search for a
// secret would find. So a message shows only those phrases of their output that are known to be their own.
import { shorten } from './text.js';

const MAX_CAUSE = 600;

export const UNKNOWN_CAUSE = 'it failed for a cause that Outfitter does not know';

/**
 * The phrases that occur in the output, each once and in their order there. A phrase is a regular expression that must not
 * match free text.
 */
export function knownPhrases(output: string, phrases: readonly string[]): string | undefined {
  const matches = output.match(new RegExp(String.raw`(?<!\w)(?:${phrases.join('|')})(?!\w)`, 'g'));
  return matches ? shorten([...new Set(matches)].join(': '), MAX_CAUSE) : undefined;
}

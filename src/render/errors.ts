import type { Problem, ProblemReason } from '../api/reasons.js';

export interface InputErrorDetails {
  /** A time limit was passed, which may not happen in another run. */
  retry?: Problem['retry'];
  /** The end of the message: a text that a template worked out, perhaps from a secret value, and the words after it. */
  computed?: { text: string; after: string };
}

/** A fault in a user's input. The message quotes no value but `details.computed`, since the input may be a Secret. */
export class InputError extends Error {
  constructor(
    message: string,
    readonly line?: number,
    readonly reason: ProblemReason = 'RenderFailed',
    readonly details: InputErrorDetails = {},
  ) {
    super(message);
  }
}

/** For a message that has to quote something which a template worked out. */
export function computedError(before: string, text: string, after = ''): InputError {
  return new InputError(before + text + after, undefined, 'RenderFailed', { computed: { text, after } });
}

/** Runs `work`, and opens the message of an InputError from it with the place and the line. */
export function within<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const line = error.line === undefined ? '' : `, line ${error.line}`;
    throw new InputError(`${place}${line}: ${error.message}`, undefined, error.reason, error.details);
  }
}

/** Runs `work`, and gives an InputError from it the line that `lineOf` makes of the one it has. */
export function atLine<T>(lineOf: (line: number | undefined) => number | undefined, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.message, lineOf(error.line), error.reason, error.details);
  }
}

import type { ProblemReason } from '../api/reasons.js';

/** A fault in a user's input. The message never quotes a value, since the input may be a Secret. */
export class InputError extends Error {
  constructor(
    message: string,
    readonly line?: number,
    readonly reason: ProblemReason = 'RenderFailed',
  ) {
    super(message);
  }
}

/** Runs `work`, and opens the message of an InputError from it with the place and the line. */
export function within<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const line = error.line === undefined ? '' : `, line ${error.line}`;
    throw new InputError(`${place}${line}: ${error.message}`, undefined, error.reason);
  }
}

/** Runs `work`, and gives an InputError from it the line that `lineOf` makes of the one it has. */
export function atLine<T>(lineOf: (line: number | undefined) => number | undefined, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.message, lineOf(error.line), error.reason) : error;
  }
}

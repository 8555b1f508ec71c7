import { newProblem, type Origin, type Problem } from '../api/reasons.js';

interface InputErrorFacts extends Partial<Omit<Problem, 'message'>> {
  /** The end of the message: text that a template computed, perhaps from a secret value, and the words after it. */
  computed?: { text: string; after: string };
}

/** A part of the input. `place` is its name in messages, such as `ConfigMap cni, key flannel.yaml`. */
export interface Labelled {
  place: string;
  origin?: Origin;
}

/**
 * Unwinds a parser or a template on bad input; `inputProblem` makes a Problem of it. The message quotes no value but
 * `facts.computed`, since the input may be a Secret.
 */
export class InputError extends Error {
  constructor(
    message: string,
    readonly line?: number,
    readonly facts: InputErrorFacts = {},
  ) {
    super(message);
  }
}

/** See `Problem.malformed`. */
export function malformedInput(message: string, line?: number): InputError {
  return new InputError(message, line, { malformed: true });
}

/** Rethrows any error but an InputError. */
export function inputProblem(error: unknown): Problem {
  if (!(error instanceof InputError)) throw error;
  const { computed: _computed, ...facts } = error.facts;
  return { ...newProblem('RenderFailed', error.message), ...facts };
}

/** Runs `work`. An InputError from it gets the part's name and the line as a prefix, and the part's origin. */
export function within<T>(part: string | Labelled, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const { place, origin }: Labelled = typeof part === 'string' ? { place: part } : part;
    const { message, line, facts } = error;
    const located = origin && { origin: { line, ...origin }, detail: message };
    const prefix = line === undefined ? place : `${place}, line ${line}`;
    throw new InputError(`${prefix}: ${message}`, undefined, { ...facts, ...located });
  }
}

/** Runs `work`. An InputError from it gets `line`, or what that function makes of the line that it has. */
export function atLine<T>(line: number | ((own: number | undefined) => number | undefined), work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.message, typeof line === 'number' ? line : line(error.line), error.facts);
  }
}

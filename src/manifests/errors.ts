// Errors in a user's manifests, templates or values, and how they come to name their place.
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
 * Thrown to unwind a parser or a template on bad input. `inputProblem` turns it into a Problem. The input may be a
 * Secret, so the message quotes no value except `facts.computed`.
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

/** An error for input with a wrong syntax, shape or type. See `Problem.malformed`. */
export function malformedInput(message: string, line?: number): InputError {
  return new InputError(message, line, { malformed: true });
}

/** Turns an InputError into a Problem, and rethrows any other error. */
export function inputProblem(error: unknown): Problem {
  if (!(error instanceof InputError)) throw error;
  const { computed: _computed, ...facts } = error.facts;
  return { ...newProblem('RenderFailed', error.message), ...facts };
}

/**
 * Runs `work`. If that throws an InputError, adds the part's origin to it, and prefixes its message with the part's
 * name and the line.
 */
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

/** Runs `work`. If that throws an InputError, sets its line. `line` is a number, or maps the error's own line. */
export function atLine<T>(line: number | ((own: number | undefined) => number | undefined), work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.message, typeof line === 'number' ? line : line(error.line), error.facts);
  }
}

import { hasCode } from '../kube/errors.js';
import { messageOf } from '../lib/text.js';
import type { Fault } from './protocol.js';

/** A request that the server refuses, with the status to answer. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** An error as the page is told of it. */
export function describeFault(error: unknown): Fault {
  const cause = error instanceof Error ? error.cause : undefined;
  return { forbidden: hasCode(error, 403) || hasCode(cause, 403), message: messageOf(error) };
}

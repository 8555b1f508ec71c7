import { stringAt, valueAt } from '../api/json.js';

/** No whole answer came. A write may or may not have happened. */
export class TransportError extends Error {}

/** The server answered with a refusal. The message can repeat what was sent, secret values included. */
export class ApiError extends Error {
  readonly reason: string | undefined;
  readonly causes: { field?: string; message?: string }[];

  /** `status` is the decoded `Status` object, if the body was one. */
  constructor(
    readonly code: number,
    status: unknown,
  ) {
    super(stringAt(status, 'message') ?? `the server answered ${code}`);
    this.reason = stringAt(status, 'reason');
    const causes = valueAt(status, 'details', 'causes');
    this.causes = (Array.isArray(causes) ? causes : []).map((cause) => ({
      field: stringAt(cause, 'field'),
      message: stringAt(cause, 'message'),
    }));
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For `.catch`: these answers become undefined. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was cut',
  EPIPE: 'the connection was cut',
  ENOTFOUND: 'the host name is not known',
  EAI_AGAIN: 'the host name could not be looked up',
  EHOSTUNREACH: 'no route to the host',
  ENETUNREACH: 'no route to the network',
  ETIMEDOUT: 'the connection timed out',
};

/** Words that stay the same from one try to the next, so that a status which quotes them is not rewritten. */
export function transportError(error: unknown): TransportError {
  if (error instanceof TransportError) return error;
  const { code = '', message, reason } = error as NodeJS.ErrnoException & { reason?: string };
  if (code.startsWith('ERR_HTTP2_')) return new TransportError(CAUSES.ECONNRESET);
  return new TransportError(CAUSES[code] ?? (code.startsWith('ERR_SSL_') ? `TLS failed: ${reason ?? code}` : message));
}

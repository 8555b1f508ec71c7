import { stringAt, valueAt } from '../lib/json.js';

export type ClusterRole = 'management' | 'workload';

/** A request to an API server failed. */
export class RequestError extends Error {
  /** Set by the client that sent the request, so that a status never blames one cluster for the other's failure. */
  cluster: ClusterRole | undefined;
}

/** No complete reply came. A write may or may not have happened. */
export class TransportError extends RequestError {}

/** The TLS handshake failed, or the server's certificate is not trusted. */
export class TlsError extends TransportError {}

/** The server answers, but the reply is too large or malformed. The connection itself may be fine. */
export class ReplyError extends TransportError {}

/** The reply was dropped to make room for others. The same reply may well fit later. */
export class NoRoomError extends ReplyError {}

const MAX_CAUSES = 1000;

/** The server answered with an error status. The message can repeat what was sent, secret values included. */
export class ApiError extends RequestError {
  readonly reason: string | undefined;
  readonly causes: { field?: string; message?: string }[];

  /** `status` is the decoded `Status` object, if the body was one. Each of its texts is cut at `maxLength`. */
  constructor(
    readonly code: number,
    status: unknown,
    maxLength = Infinity,
  ) {
    const textAt = (parent: unknown, field: string): string | undefined => {
      const text = stringAt(parent, field);
      // A slice would pin the whole text in memory.
      return text && text.length > maxLength ? Buffer.from(text.slice(0, maxLength)).toString() : text;
    };
    super(textAt(status, 'message') ?? `the server answered ${code}`);
    this.reason = textAt(status, 'reason');
    const causes = valueAt(status, 'details', 'causes');
    this.causes = (Array.isArray(causes) ? causes.slice(0, MAX_CAUSES) : []).map((cause) => ({
      field: textAt(cause, 'field'),
      message: textAt(cause, 'message'),
    }));
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For `.catch`: these status codes become undefined. */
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

/** The message stays the same from one try to the next, so that a status which quotes it is not rewritten. */
export function transportError(error: unknown): TransportError {
  if (error instanceof TransportError) return error;
  const { code = '', message, reason } = error as NodeJS.ErrnoException & { reason?: string };
  if (code.startsWith('ERR_HTTP2_')) return new TransportError(CAUSES.ECONNRESET);
  if (code.startsWith('ERR_SSL_')) return new TlsError(`TLS failed: ${reason ?? code}`);
  return new TransportError(CAUSES[code] ?? message);
}

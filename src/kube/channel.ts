import type { IncomingHttpHeaders } from 'node:http';

/** What a server may send on one HTTP/2 stream ahead of its reader. */
export const STREAM_WINDOW_BYTES = 1024 * 1024;

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
}

export interface ResponseSink {
  head(status: number, headers: IncomingHttpHeaders): void;
  data(chunk: Buffer): void;
  end(): void;
  /** `unsent` says that the server did not get to act on the request, so that it is safe to send again. */
  fail(error: unknown, unsent?: boolean): void;
}

/** A request that is under way. */
export interface Sent {
  pause(): void;
  resume(): void;
  cancel(): void;
}

/** A way to send requests to one server, in one version of HTTP. */
export interface Channel {
  readonly multiplexed: boolean;
  /** False once it takes no new requests. Those under way may still finish. */
  readonly usable: boolean;
  send(request: HttpRequest, sink: ResponseSink): Sent;
  close(): void;
}

import { connect, constants, type ClientHttp2Session } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { STREAM_WINDOW_BYTES, type Channel, type HttpRequest, type ResponseSink, type Sent } from './channel.js';
import { TransportError } from './errors.js';

const WINDOW_BYTES = 4 * 1024 * 1024;

/** All requests and watches on one connection. Past the server's limit of streams, Node.js queues them. */
export class Http2Channel implements Channel {
  readonly multiplexed = true;
  private readonly session: ClientHttp2Session;
  private failure: unknown;

  constructor(
    server: URL,
    private readonly socket: TLSSocket,
    pingMs: number,
    onClose: () => void,
  ) {
    this.session = connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES },
      // In MiB. Bodies that wait to be sent count, and the default of 10 would refuse a stage of large CRDs.
      maxSessionMemory: 256,
    });
    this.session.once('connect', () => this.session.setLocalWindowSize(WINDOW_BYTES));
    this.session.on('error', (error: Error) => (this.failure ??= error));
    const pinger = this.keepPinging(pingMs);
    this.session.once('close', () => {
      clearInterval(pinger);
      onClose();
    });
  }

  get usable(): boolean {
    return !this.session.closed && !this.session.destroyed;
  }

  send({ method, path, headers, body }: HttpRequest, sink: ResponseSink): Sent {
    const stream = this.session.request({ ':method': method, ':path': path, ...headers }, { endStream: !body });
    let [answered, ended] = [false, false];
    const cut = (): void => {
      if (ended) return;
      const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      sink.fail(this.failure ?? new TransportError('the connection was cut'), refused);
    };
    stream.on('response', (head) => {
      answered = true;
      sink.head(head[':status'] ?? 0, head);
      // Not before: on a busy connection, Node.js can emit a body's first chunk ahead of its head.
      stream.on('data', (chunk: Buffer) => sink.data(chunk));
    });
    // A stream that was reset ends too.
    stream.on('end', () => {
      ended = answered && !stream.rstCode && !this.session.destroyed;
      if (ended) sink.end();
      else cut();
    });
    stream.on('error', cut).on('close', cut);
    if (body) stream.end(body);
    return {
      pause: () => stream.pause(),
      resume: () => stream.resume(),
      // A stream that is paused would keep what it has buffered.
      cancel: () => stream.resume().close(constants.NGHTTP2_CANCEL),
    };
  }

  close(): void {
    this.session.destroy();
    this.socket.destroy();
  }

  /** Only a ping shows that a connection which carries nothing but quiet watches has died. One is sent at every other tick. */
  private keepPinging(pingMs: number): NodeJS.Timeout {
    let unanswered = false;
    let [lastRead, ticks] = [-1, 0];
    return setInterval(() => {
      const read = this.socket.bytesRead;
      if (unanswered && read === lastRead) {
        this.failure ??= new TransportError('the server stopped answering');
        this.close();
      } else if (!unanswered && ++ticks % 2 === 0 && !this.session.destroyed) {
        unanswered = true;
        this.session.ping((error) => (unanswered = error !== null));
      }
      lastRead = read;
    }, pingMs);
  }
}

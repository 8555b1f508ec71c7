import type { IncomingMessage } from 'node:http';
import { Agent, request as httpsRequest } from 'node:https';
import type { Channel, HttpRequest, ResponseSink, Sent } from './channel.js';
import { socketOptions, type TlsOptions } from './dial.js';

/** For an endpoint that does not speak HTTP/2: a connection for each request under way, kept for the next. */
export class Http1Channel implements Channel {
  readonly multiplexed = false;
  readonly usable = true;
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 8, timeout: 30_000 });

  constructor(
    private readonly server: URL,
    private readonly tls: () => TlsOptions,
  ) {}

  send({ method, path, headers, body }: HttpRequest, sink: ResponseSink): Sent {
    const request = httpsRequest({
      ...socketOptions(this.server, this.tls()),
      agent: this.agent,
      method,
      path,
      headers: { ...headers, ...(body && { 'content-length': Buffer.byteLength(body) }) },
    });
    let reply: IncomingMessage | undefined;
    request.on('response', (response) => {
      reply = response;
      sink.head(response.statusCode ?? 0, response.headers);
      response.on('data', (chunk: Buffer) => sink.data(chunk));
      response.on('end', () => sink.end());
      response.on('error', (error) => sink.fail(error));
    });
    // The server may close an idle connection just as it is used again.
    request.on('error', (error) => sink.fail(error, request.reusedSocket && method === 'GET'));
    request.end(body);
    return { pause: () => reply?.pause(), resume: () => reply?.resume(), cancel: () => request.destroy() };
  }

  close(): void {
    this.agent.destroy();
  }
}

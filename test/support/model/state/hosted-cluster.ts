// A stand-in for a workload cluster of its own: a proxy that shows one namespace of a real API server as `kube-system`.
// So many clusters can share a server, which does all of their storing, applying and watching.
import { connect, createSecureServer } from 'node:http2';
import { createInterface } from 'node:readline';
import { pipeline, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { listen } from '../../proxies.js';

/** The only namespace that a hosted cluster has to itself. */
export const NAMESPACE = 'kube-system';

/** The start of a list or a watch in all namespaces, for the kinds that the sequences install. */
const IN_ALL_NAMESPACES = /^(\/api\/v1|\/apis\/apps\/v1)\/(secrets|configmaps|deployments)(?=\?|$)/;

export class HostedCluster {
  /** What `/version` says, and what it said when it was last asked. */
  version = 'v1.34.0';
  versionLastRead = '';
  /** The names of the objects that the controller has written or deleted, in order. */
  written: string[] = [];
  private proxy;
  private upstream;

  /** `namespace` is the name that `server` knows it by. */
  constructor(
    public server,
    public namespace: string,
  ) {}

  get access() {
    return this.proxy.access;
  }

  async start(certificate) {
    await this.server.createNamespace(this.namespace);
    const front = createSecureServer(certificate, (request, response) => {
      this.forward(request, response).catch(() => response.destroy());
    });
    this.proxy = await listen(front, this.server);
  }

  /** As when the API server is replaced by that of the next patch version. */
  upgrade() {
    const patch = Number(this.version.split('.')[2]);
    this.version = `v1.34.${patch + 1}`;
    this.proxy.cut();
  }

  async stop() {
    this.proxy.close();
    this.upstream?.destroy();
    for (const kind of ['Secret', 'ConfigMap', 'Deployment']) await this.server.deleteAll(kind, this.namespace);
  }

  /** The API server closes a connection that has been idle, as one is while no controller runs. */
  private openUpstream() {
    if (!this.upstream || this.upstream.closed || this.upstream.destroyed) {
      const { url, ca, user } = this.server.info.access;
      this.upstream = connect(url, { ca, ...user }).on('error', () => this.proxy.cut());
    }
    return this.upstream;
  }

  private async forward(request, response) {
    const body = await text(request);
    const [pathname] = request.url.split('?');
    if (request.method !== 'GET' && !request.url.includes('dryRun'))
      this.written.push(request.method === 'POST' ? JSON.parse(body).metadata.name : pathname.split('/').at(-1));
    const path = request.url
      .replace(`/namespaces/${NAMESPACE}`, `/namespaces/${this.namespace}`)
      .replace(IN_ALL_NAMESPACES, `$1/namespaces/${this.namespace}/$2`);
    const { accept, 'content-type': type } = request.headers;
    const headers = { ':method': request.method, ':path': path, accept, 'content-type': type };
    const stream = this.openUpstream().request(headers, { endStream: false });
    stream.on('error', () => response.destroy());
    response.on('close', () => stream.close());
    stream.on('response', (answer) => {
      response.writeHead(answer[':status'], { 'content-type': answer['content-type'] ?? 'text/plain' });
      pipeline(Readable.from(this.translate(stream, pathname)), response, () => stream.close());
    });
    stream.end(body.replaceAll(`"${NAMESPACE}"`, `"${this.namespace}"`));
  }

  /** An answer goes line by line, since a watch has an event on each. */
  private async *translate(answer, pathname) {
    if (pathname === '/version') {
      const real = JSON.parse(await text(answer));
      this.versionLastRead = this.version;
      yield JSON.stringify({ ...real, gitVersion: this.version });
      return;
    }
    for await (const line of createInterface({ input: answer }))
      yield `${line.replaceAll(`"${this.namespace}"`, `"${NAMESPACE}"`)}\n`;
  }
}

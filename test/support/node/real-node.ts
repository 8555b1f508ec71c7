import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Authority, formatKubeconfig } from '../../../src/sandbox/access.js';
import { mustRun } from '../run.js';
import { eventually } from '../scenario.js';
import { Server } from '../servers.js';
import { forward } from './forward.js';
import { Isolated } from './isolated.js';
import { NODE_IP, NODE_NAME, nodeFiles, PORTS, SERVICE_IP } from './node-config.js';
import { DEBIAN, HELM, kubernetesFolder } from './requirements.js';

/** How long a test waits for anything on the node. A busy machine needs much of it. */
export const PATIENCE_MS = 180_000;

/** A cluster of one node whose Pods really run. It has no CNI, no kube-proxy and no DNS. */
export class RealNode {
  /** The cluster's API server. */
  main!: Server;
  /** If asked for: a second cluster in the node's network, with the DaemonSet controller and no nodes. */
  nodeless!: Server;
  private closers: (() => unknown)[] = [];

  private constructor(
    readonly isolated: Isolated,
    private readonly credentials,
  ) {}

  static async start(images, { nodeless = false } = {}) {
    const authority = await Authority.create('node');
    const user = await authority.clientCertificate('admin');
    const ports = { MAIN_PORT: `${PORTS.main}`, NODELESS_PORT: nodeless ? `${PORTS.nodeless}` : undefined };
    const isolated = Isolated.script('run-node.sh', {
      network: 'own',
      inputs: { images, debian: DEBIAN, kubernetes: await kubernetesFolder() },
      files: await nodeFiles(authority, user),
      env: { NODE_NAME, NODE_IP, SERVICE_IP, GOGC: process.env.GOGC, ...ports },
    });
    const node = new RealNode(isolated, { ca: authority.pair.cert, user });
    try {
      node.main = await node.connect('main');
      if (nodeless) node.nodeless = await node.connect('nodeless');
      await node.until(() => node.kubectl('get', `node/${NODE_NAME}`, 'serviceaccount/default'));
      return node;
    } catch (error) {
      console.error(node.programLogs());
      await node.stop();
      throw error;
    }
  }

  private async connect(cluster) {
    const { url, close } = await forward(await this.until(() => this.isolated.pid), PORTS[cluster]);
    const access = { ...this.credentials, url };
    const kubeconfigFile = this.isolated.file(`${cluster}-forwarded.kubeconfig`);
    writeFileSync(kubeconfigFile, formatKubeconfig(access), { mode: 0o600 });
    const server = new Server({ access, kubeconfigFile, controllerAccess: this.accessAt(PORTS[cluster]) });
    this.closers.push(close, () => server.close());
    await this.until(async () => {
      const cause = await server.connection.probe();
      if (cause !== undefined) throw new Error(`the API server "${cluster}" is not ready: ${JSON.stringify(cause)}`);
    });
    return server;
  }

  /** How a Pod would reach an API server on that port of the node. */
  accessAt(port) {
    return { ...this.credentials, url: `https://${NODE_IP}:${port}` };
  }

  /** Retries `check` until it stops throwing. It gives up at once if the node has died. */
  async until(check) {
    const result = await eventually(() => this.isolated.running && check(), PATIENCE_MS);
    if (!this.isolated.running) throw new Error(`the node has ended:\n${this.isolated.tail(10)}`);
    return result;
  }

  async kubectl(...args) {
    const { code, stdout, stderr } = await this.main.kubectl(args);
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')} ended with ${code}:\n${stderr}`);
    return stdout;
  }

  helm(...args) {
    const env = { HOME: this.isolated.file('helm'), KUBECONFIG: this.main.info.kubeconfigFile };
    return mustRun(HELM, args, { env });
  }

  /** The last lines that each of the node's programs has written. */
  programLogs() {
    const logs = existsSync(this.isolated.file('logs')) ? readdirSync(this.isolated.file('logs')) : [];
    return ['../output.log', ...logs.map((name) => join('logs', name))]
      .map((log) => `--- ${log}\n${this.isolated.tail(15, log)}`)
      .join('\n');
  }

  async stop() {
    for (const close of this.closers) close();
    await this.isolated.remove();
  }
}

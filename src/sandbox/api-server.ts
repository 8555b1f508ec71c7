import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../runtime/timings.js';
import { connectTo, formatKubeconfig, type Access, type Authority } from './access.js';
import { freePort, startChild, type Child } from './child.js';

export interface ApiServerOptions {
  name: string;
  program: string;
  folder: string;
  etcdUrl: string;
  authority: Authority;
  flags: string[];
  signal: AbortSignal;
  clock: Clock;
}

const START_MS = 120_000;

/** A real kube-apiserver on loopback. Its port and its data survive `stop` and `start`. */
export class ApiServer {
  private child: Child | undefined;

  private constructor(
    private readonly options: ApiServerOptions,
    readonly port: number,
    readonly access: Access,
  ) {}

  static async prepare(options: ApiServerOptions): Promise<ApiServer> {
    const { folder, authority } = options;
    const [port, serving, user] = await Promise.all([
      freePort(),
      authority.serverCertificate(),
      authority.clientCertificate('admin'),
    ]);
    const access = { url: `https://127.0.0.1:${port}`, ca: authority.pair.cert, user };
    const keys = { 'ca.crt': access.ca, 'tls.crt': serving.cert, 'tls.key': serving.key };
    const files = { ...keys, kubeconfig: formatKubeconfig(access) };
    await mkdir(folder);
    for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text, { mode: 0o600 });
    return new ApiServer(options, port, access);
  }

  get authority(): Authority {
    return this.options.authority;
  }

  get kubeconfigFile(): string {
    return this.file('kubeconfig');
  }

  /** Resolves when the server is ready. `flags` apply to this run only. */
  async start(flags: string[] = []): Promise<void> {
    const { program, signal } = this.options;
    signal.throwIfAborted();
    const child = startChild(program, [...this.flags(), ...flags], this.file('kube-apiserver.log'));
    this.child = child;
    await this.untilReady(child);
  }

  async stop(): Promise<void> {
    await this.child?.stop();
  }

  private async untilReady(child: Child): Promise<void> {
    const { name, signal, clock } = this.options;
    const connection = connectTo(this.access);
    const deadline = clock() + START_MS;
    try {
      while ((await connection.probe()) !== undefined) {
        signal.throwIfAborted();
        if (!child.running() || clock() >= deadline)
          throw new Error(`the API server "${name}" did not start:\n${child.lastOutput()}`);
        await sleep(50);
      }
    } finally {
      connection.close();
    }
  }

  private file(name: string): string {
    return join(this.options.folder, name);
  }

  private flags(): string[] {
    const { name, etcdUrl, flags } = this.options;
    return [
      `--etcd-servers=${etcdUrl}`,
      `--etcd-prefix=/${name}`,
      '--bind-address=127.0.0.1',
      `--secure-port=${this.port}`,
      // A loopback address may be advertised only if the server maintains no Endpoints for it.
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--tls-cert-file=${this.file('tls.crt')}`,
      `--tls-private-key-file=${this.file('tls.key')}`,
      `--client-ca-file=${this.file('ca.crt')}`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${this.file('tls.crt')}`,
      `--service-account-signing-key-file=${this.file('tls.key')}`,
      '--service-cluster-ip-range=10.96.0.0/16',
      '--allow-privileged',
      // Without this the server dials the Service address of a webhook or an APIService, where nothing of ours listens.
      '--enable-aggregator-routing',
      ...flags,
    ];
  }
}

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../runtime/timings.js';
import { Authority } from './access.js';
import { ApiServer } from './api-server.js';
import { freePort, startChild, type Child } from './child.js';
import { findPrograms, type ProgramSearch } from './programs.js';

export interface ServerOptions {
  /** The CA that signs the server's certificates. The default is a new CA for this server alone. */
  authority?: Authority;
  flags?: string[];
}

const ETCD_START_MS = 60_000;

/** Real API servers on loopback that share one etcd. No kubelet runs, so no Pod does. */
export class Sandbox {
  private readonly servers: ApiServer[] = [];
  private etcd: Child;
  private readonly stopping = new AbortController();

  private constructor(
    /** Scratch space, removed by `stop`. */
    readonly folder: string,
    readonly clock: Clock,
    private readonly apiServerProgram: string,
    private readonly etcdUrl: string,
    private readonly startEtcd: () => Child,
  ) {
    this.etcd = startEtcd();
  }

  static async start(search: ProgramSearch): Promise<Sandbox> {
    if (process.platform === 'win32') throw new Error('the sandbox needs Linux or macOS; on Windows, use WSL');
    const programs = await findPrograms(['etcd', 'kube-apiserver'], search);
    const folder = await mkdtemp(join(tmpdir(), 'outfitter-'));
    const url = `http://127.0.0.1:${await freePort()}`;
    const peer = `http://127.0.0.1:${await freePort()}`;
    const flags = [
      `--data-dir=${join(folder, 'etcd')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
      '--unsafe-no-fsync',
    ];
    const startEtcd = (): Child => startChild(programs.etcd, flags, join(folder, 'etcd.log'));
    const sandbox = new Sandbox(folder, Date.now, programs['kube-apiserver'], url, startEtcd);
    try {
      await sandbox.untilEtcdAnswers(search.signal);
    } catch (error) {
      await sandbox.stop();
      throw error;
    }
    return sandbox;
  }

  /** A server that has its address and credentials, but does not run yet. */
  async prepareServer(name: string, options: ServerOptions = {}): Promise<ApiServer> {
    const server = await ApiServer.prepare({
      name,
      program: this.apiServerProgram,
      folder: join(this.folder, name),
      etcdUrl: this.etcdUrl,
      authority: options.authority ?? (await Authority.create(`${name}-ca`)),
      flags: options.flags ?? [],
      signal: this.stopping.signal,
      clock: this.clock,
    });
    this.servers.push(server);
    return server;
  }

  async startServer(name: string, options?: ServerOptions): Promise<ApiServer> {
    const server = await this.prepareServer(name, options);
    await server.start();
    return server;
  }

  /** Stops etcd while `work` backs up or restores its data folder, which all servers share. */
  async withoutEtcd(work: (data: string) => Promise<void>): Promise<void> {
    await this.etcd.stop();
    await work(join(this.folder, 'etcd'));
    this.etcd = this.startEtcd();
    await this.untilEtcdAnswers(this.stopping.signal);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.servers, this.etcd].map((running) => running.stop()));
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  private async untilEtcdAnswers(signal: AbortSignal | undefined): Promise<void> {
    const answers = (): Promise<boolean> =>
      fetch(`${this.etcdUrl}/version`, { signal: AbortSignal.timeout(5000) }).then(
        (response) => response.ok,
        () => false,
      );
    const deadline = this.clock() + ETCD_START_MS;
    while (!(await answers())) {
      if (!this.etcd.running() || this.clock() > deadline)
        throw new Error(`etcd did not start:\n${this.etcd.lastOutput()}`);
      await sleep(50, undefined, { signal });
    }
  }
}

// One of the oracle's two API servers: what was written to it, which Jobs ran on it, and what it has now.
import { readFileSync, statSync } from 'node:fs';
import { expect } from 'vitest';
import { ignoring } from '../../../src/kube/errors.js';
import { startJobRunner } from '../job-runner.js';
import { startAudited } from '../servers.js';

export interface Write {
  path: string;
  action: 'create' | 'update' | 'delete';
}

/** Objects by their paths. */
export type Objects = Map<string, any>;

const BOOKKEEPING = /\/secrets\/(outfitter-|sh\.helm\.release)|\/namespaces\/[^/]+$/;

/** Starts a server on which each Job ends at once. */
export async function startSide(sandbox, name) {
  const side = new Side(await startAudited(sandbox, name));
  const stopJobs = startJobRunner(side.server, (job) => {
    side.startedJobs.set(job.metadata.uid, job);
    return false;
  });
  const stop = () => {
    stopJobs();
    side.server.close();
  };
  return { side, stop };
}

export class Side {
  /** By uid, each as it was when it started. */
  startedJobs = new Map<string, any>();
  private auditOffset = 0;
  private paths = new Set<string>();

  constructor(public server) {}

  /** Forgets all that came before, and makes the namespaces as a cluster's controllers would. */
  async begin(namespaces: string[]) {
    this.auditOffset = statSync(this.server.info.auditFile).size;
    this.paths.clear();
    for (const namespace of namespaces) {
      await this.server.createNamespace(namespace);
      await this.server.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } }, namespace);
    }
  }

  /** The successful writes since the last call, from the audit log. */
  takeWrites(): Write[] {
    const text = readFileSync(this.server.info.auditFile).subarray(this.auditOffset);
    const lines = text.subarray(0, text.lastIndexOf('\n') + 1);
    this.auditOffset += lines.length;
    const writes = String(lines)
      .split('\n')
      .filter((line) => /"verb":"(create|update|patch|delete)"/.test(line) && !line.includes('dryRun'))
      .map((line) => JSON.parse(line))
      .filter(({ responseStatus, objectRef }) => responseStatus.code < 300 && objectRef.name)
      .map(({ verb, requestURI, objectRef, responseStatus }): Write => {
        const path = decodeURIComponent(requestURI.split('?')[0]) + (verb === 'create' ? `/${objectRef.name}` : '');
        return { path, action: verb === 'delete' ? 'delete' : responseStatus.code === 201 ? 'create' : 'update' };
      })
      .filter(({ path }) => !BOOKKEEPING.test(path));
    for (const { path } of writes) this.paths.add(path);
    return writes;
  }

  /** The Jobs that have run since the last call, once no Job is waiting to. */
  async takeJobs() {
    const waiting = async () => (await this.server.list('Job')).filter(({ status }) => !status.startTime);
    await expect.poll(waiting).toEqual([]);
    const jobs = [...this.startedJobs.values()];
    this.startedJobs.clear();
    return jobs;
  }

  /** Each object that `takeWrites` has seen, if it exists and is not being deleted. */
  async live(): Promise<Objects> {
    const all = await this.readAll();
    return new Map(all.filter(([, object]) => !object.metadata.deletionTimestamp));
  }

  async cleanUp() {
    const { server } = this;
    this.takeWrites();
    for (const [path, { metadata }] of await this.readAll({ metadata: 'object' })) {
      await server.client.request('DELETE', path, { query: { propagationPolicy: 'Background' } }).catch(ignoring(404));
      if (metadata.finalizers)
        await server.client.mergePatch(path, { metadata: { finalizers: null } }).catch(ignoring(404));
    }
    await expect.poll(() => this.readAll({ metadata: 'object' })).toEqual([]);
    for (const { metadata } of await server.list('Secret', undefined, 'owner=helm'))
      await server.delete('Secret', metadata.name, metadata.namespace);
    this.startedJobs.clear();
  }

  private async readAll(options = {}) {
    const read = async (path): Promise<[string, any]> => [path, await this.server.client.get(path, options)];
    const all = await Promise.all([...this.paths].map(read));
    return all.filter(([, object]) => object);
  }
}

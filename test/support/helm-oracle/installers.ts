// The same steps, as a user of Helm takes them and as a user of Outfitter does.
import { cpSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { connectTo, formatKubeconfig } from '../../../src/sandbox/access.js';
import { commandIn } from '../command.js';
import { mustRun } from '../run.js';
import { eventually } from '../scenario.js';
import type { ChartFacts } from './chart-facts.js';
import { replaceFolderCrds } from './intended.js';

export interface ReleaseName {
  release: string;
  namespace: string;
}

/** A chart with its values. Each layer is laid over the one before. */
export interface Version {
  archive: string;
  layers: [values: object, more?: object];
}

export async function readChartFile(remotes, archive: string): Promise<{ name: string; version: string }> {
  return parse(await remotes.helm('show', 'chart', archive), { schema: 'failsafe' });
}

export class HelmUser {
  /** What `helm template` gave for the install. */
  private installed = '';

  constructor(
    private program: string,
    private folder: string,
    private server,
    private name: ReleaseName,
  ) {}

  async install(version: Version, facts: ChartFacts) {
    this.installed = await this.study(version, facts, []);
    await this.deploy('install', version, facts);
  }

  async upgrade(version: Version, facts: ChartFacts) {
    await this.replaceCrds(await this.study(version, facts, ['--is-upgrade']));
    await this.deploy('upgrade', version, facts);
  }

  async rollback() {
    await this.replaceCrds(this.installed);
    await this.helm(['rollback', this.name.release, '1']);
  }

  async uninstall() {
    await this.helm(['uninstall', this.name.release]);
  }

  private async deploy(verb: string, version: Version, facts: ChartFacts) {
    await this.helmWithChart([verb], version);
    // A hook's name may have the release's revision in it, which `helm template` does not know.
    const hooks = await this.helm(['get', 'hooks', this.name.release]);
    facts.learn(hooks, hooks);
  }

  /** Renders the chart twice for `facts`, and resolves to the first output. */
  private async study(version: Version, facts: ChartFacts, flags: string[]) {
    const args = ['template', '--skip-tests', '--include-crds', '--kube-version=1.34.3', ...flags];
    // Without a server `lookup` finds nothing, so a value that the chart would keep shows as generated.
    const template = () =>
      this.helmWithChart(args, version).catch(() => this.helmWithChart([...args, '--dry-run=server'], version));
    const first = await template();
    // A value may come from the clock.
    await sleep(1000);
    facts.learn(first, await template());
    return first;
  }

  private async replaceCrds(output: string) {
    const connection = connectTo(this.server.info.controllerAccess);
    await replaceFolderCrds(connection.client, output).finally(() => connection.close());
  }

  private helmWithChart(args: string[], { archive, layers: [values, more = {}] }: Version) {
    return this.helm([...args, this.name.release, archive, '--values=-'], JSON.stringify(merged(values, more)));
  }

  private helm(args: string[], input = '') {
    const env = { HOME: this.folder, KUBECONFIG: join(this.folder, 'kubeconfig') };
    writeFileSync(env.KUBECONFIG, formatKubeconfig(this.server.info.controllerAccess));
    return mustRun(this.program, [...args, `--namespace=${this.name.namespace}`], { env, input });
  }
}

/** No container runs, and a rollout passes only a healthy cluster. Helm does not wait for these either. */
const TAKEN_AS_HEALTHY = [
  { apiVersion: 'apps/v1' },
  { apiVersion: 'apiregistration.k8s.io/v1' },
  { apiVersion: 'operator.tigera.io/v1' },
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
].map((kinds) => ({ ...kinds, current: 'true' }));

export class OutfitterUser {
  /** The set's revisions, oldest first. */
  private revisions: string[] = [];

  private constructor(
    public s,
    private remotes,
    private env: { PATH: string },
    private name: ReleaseName,
  ) {}

  static async start({ own, remotes }, program: string, server, name: ReleaseName) {
    const env = { PATH: dirname(program) };
    const s = await own({ servers: { a: server, b: undefined }, env, timings: { pruneGraceMs: 1, guardQuietMs: 1 } });
    await s.cluster();
    return new OutfitterUser(s, remotes, env, name);
  }

  install(version: Version) {
    return this.rollOut(version);
  }

  upgrade(version: Version) {
    return this.rollOut(version);
  }

  /** Like Helm's, this rollback has no repository. */
  async rollback() {
    this.remotes.down = true;
    await this.rolloutCommand('undo');
    await this.untilSettled('Undone', () => this.revisions[0]);
  }

  async resume() {
    await this.rolloutCommand('resume');
    await this.untilSettled('Complete', (newest) => newest);
  }

  uninstall() {
    return this.s.remove();
  }

  restartWithoutHelm() {
    this.env.PATH = this.remotes.folder;
    return this.s.restart('SIGKILL');
  }

  private async rolloutCommand(verb: string) {
    const ended = await commandIn(this.s, ['rollout', verb, this.s.name('set')]);
    expect(ended).toMatchObject({ code: 0, stderr: '' });
  }

  private async rollOut({ archive, layers: [values, more = {}] }: Version) {
    const { s, remotes } = this;
    const { release, namespace } = this.name;
    const { name, version } = await readChartFile(remotes, archive);
    cpSync(archive, join(remotes.folder, 'oracle', basename(archive)));
    await remotes.helm('repo', 'index', 'oracle');
    const chart = { repository: `${remotes.url}/oracle`, name, version, secretRef: await s.secretRef(remotes.access) };
    await s.set({
      resources: [{ kind: 'HelmChart', name: release, namespace, chart, valuesTemplate: '{{toYaml values.first}}' }],
      values: { first: values, chartValues: { [release]: more } },
      prune: true,
      deletionPolicy: 'Delete',
      rollout: { waves: [{ name: 'all', soak: '0s' }] },
      healthChecks: TAKEN_AS_HEALTHY,
    });
    const revision = await this.untilSettled('Complete', (newest) => !this.revisions.includes(newest) && newest);
    this.revisions.push(revision);
  }

  /** Waits until the rollout is in `phase`, and the cluster has the wanted revision with nothing left to prune. */
  private untilSettled(phase: string, wanted: (newest: string) => string | false) {
    const { s } = this;
    return eventually(async () => {
      const { status } = await s.until('Applied', { timeout: 0 });
      await s.until('Pruned', { type: 'Pruned', timeout: 0 });
      const set = await s.get('ClusterResourceSet', 'set');
      expect(set.status.rollout).toMatchObject({ phase });
      expect(status.appliedRevision).toBe(wanted(set.status.revision));
      return status.appliedRevision;
    }, 120_000);
  }
}

function merged(base, over) {
  const isMap = (value) => value?.constructor === Object;
  const entries = Object.entries(over).map(([key, value]) => [
    key,
    isMap(value) && isMap(base[key]) ? merged(base[key], value) : value,
  ]);
  return { ...base, ...Object.fromEntries(entries) };
}

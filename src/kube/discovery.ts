import type { KubeClient } from './client.js';
import { groupVersionPath } from './paths.js';

export interface ServedKind {
  plural: string;
  namespaced: boolean;
}

type Kinds = ReadonlyMap<string, ServedKind>;

interface AggregatedGroup {
  metadata: { name?: string };
  versions?: { version: string; resources?: { responseKind?: { kind: string } }[] }[];
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join();
const EVERYTHING_MS = 10_000;

/**
 * What one API server serves, asked for one group and version at a time. That is less to read and keep than aggregated
 * discovery, and an APIService without a backend troubles only its own kinds.
 */
export class Discovery {
  private readonly known = new Map<string, Kinds>();
  private readonly asking = new Map<string, Promise<Kinds>>();

  private all: Promise<string[]> | undefined;

  constructor(private readonly client: KubeClient) {}

  /** A kind that is not known is asked for again each time, since its CRD may have come. */
  async find(apiVersion: string, kind: string): Promise<ServedKind | undefined> {
    return this.known.get(apiVersion)?.get(kind) ?? (await this.ask(apiVersion)).get(kind);
  }

  forget(apiVersion: string): void {
    this.known.delete(apiVersion);
    this.all = undefined;
  }

  /** Each `group/version` and `group/version/Kind`, sorted, as a chart may ask for them. It is kept only briefly. */
  everything(): Promise<string[]> {
    if (this.all) return this.all;
    const asking = Promise.all(
      ['/api', '/apis'].map((path) =>
        this.client.request<{ items?: AggregatedGroup[] }>('GET', path, { accept: AGGREGATED }),
      ),
    );
    const all = asking.then((lists) => lists.flatMap(({ items = [] }) => items.flatMap(apisOf)).sort());
    const drop = (): void => {
      if (this.all === all) this.all = undefined;
    };
    all.then(() => setTimeout(drop, EVERYTHING_MS).unref(), drop);
    return (this.all = all);
  }

  /** The served versions of a group, never from the cache. */
  async versions(group: string): Promise<string[]> {
    const found = await this.client.get<{ versions?: { version: string }[] }>(`/apis/${encodeURIComponent(group)}`);
    return found?.versions?.map(({ version }) => version) ?? [];
  }

  private ask(apiVersion: string): Promise<Kinds> {
    const answer = this.asking.get(apiVersion) ?? this.read(apiVersion).finally(() => this.asking.delete(apiVersion));
    this.asking.set(apiVersion, answer);
    return answer;
  }

  private async read(apiVersion: string): Promise<Kinds> {
    type Resource = { name: string; kind: string; namespaced: boolean };
    const list = await this.client.get<{ resources?: Resource[] }>(groupVersionPath(apiVersion));
    const resources = (list?.resources ?? []).filter(({ name }) => !name.includes('/'));
    const kinds = new Map(resources.map(({ name, kind, namespaced }) => [kind, { plural: name, namespaced }]));
    if (kinds.size > 0) this.known.set(apiVersion, kinds);
    return kinds;
  }
}

function apisOf({ metadata: { name }, versions = [] }: AggregatedGroup): string[] {
  return versions.flatMap(({ version, resources = [] }) => {
    const apiVersion = name ? `${name}/${version}` : version;
    return [
      apiVersion,
      ...resources.flatMap(({ responseKind }) => (responseKind?.kind ? `${apiVersion}/${responseKind.kind}` : [])),
    ];
  });
}

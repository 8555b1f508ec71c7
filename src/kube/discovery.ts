import { API_VERSION_PATTERN } from '../api/object.js';
import { LoadingCache } from '../lib/cache.js';
import { isJsonObject, stringAt, valueAt, type Json } from '../lib/json.js';
import type { KubeClient } from './client.js';
import { ignoring } from './errors.js';
import { groupVersionPath, type ResourceType, type ServedKind } from './paths.js';
import { arrayAt, isName, malformed } from './shapes.js';

type Kinds = ReadonlyMap<string, ServedKind>;

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join();
const EVERYTHING_MS = 10_000;
const SUBJECT = 'a discovery reply';
const MAX_GROUP_VERSIONS = 2000;

/** The memory that a cached name takes beside its characters. */
const NAME_BYTES = 64;

/** This much of each reply is not counted, so that a large fleet of ordinary clusters uses none of the budget. */
const USUAL_BYTES = 16 * 1024;

/**
 * What one API server serves, asked for one group and version at a time. That is less to read and cache than aggregated
 * discovery, and an APIService without a backend troubles only its own kinds.
 */
export class Discovery {
  private readonly known = new Map<string, Kinds>();
  private readonly requests = new LoadingCache<Kinds>(MAX_GROUP_VERSIONS, () => false);
  private readonly all = new LoadingCache<string[]>(1, () => ({ ttl: EVERYTHING_MS }));

  constructor(private readonly client: KubeClient) {}

  /** A kind that is not known is asked for again each time, since its CRD may have been created. */
  async find(apiVersion: string, kind: string): Promise<ServedKind | undefined> {
    return this.known.get(apiVersion)?.get(kind) ?? (await this.ask(apiVersion)).get(kind);
  }

  /** The kind in the first of these versions that serves it. */
  async findFirst(group: string, versions: readonly string[], kind: string): Promise<ResourceType | undefined> {
    for (const apiVersion of versions.map((version) => `${group}/${version}`)) {
      const served = await this.find(apiVersion, kind);
      if (served) return { apiVersion, plural: served.plural };
    }
    return undefined;
  }

  /** The next `find` in this version asks the server. */
  forget(apiVersion: string): void {
    this.remember(apiVersion, new Map());
    this.all.delete('');
  }

  /**
   * Each `group/version` and `group/version/Kind`, sorted, as Helm lists them: the kinds of subresources count. An
   * APIService with no backend has no kinds. Unless `fresh`, the answer may be some seconds old.
   */
  everything(fresh = false): Promise<string[]> {
    if (fresh) this.all.delete('');
    return this.all.fetch('', async () => {
      const { budget } = this.client;
      const apis = await this.readEverything();
      const bytes = countedBytes(apis);
      budget?.chargeCache(bytes);
      if (budget?.exceeded) throw budget.exceeded;
      setTimeout(() => budget?.chargeCache(-bytes), EVERYTHING_MS).unref();
      return [...new Set(apis)].sort();
    });
  }

  /** Whether `everything` should have this API, never from the cache. Throws a 503 if the server cannot tell yet. */
  async serves(api: string): Promise<boolean> {
    const [, apiVersion = '', kind] = /^(.*?)(?:\/([A-Z]\w*))?$/.exec(api) ?? [];
    const list = API_VERSION_PATTERN.test(apiVersion) ? await this.client.get(groupVersionPath(apiVersion)) : undefined;
    if (!list) return false;
    return !kind || arrayAt(list, 'resources', SUBJECT).some((resource) => valueAt(resource, 'kind') === kind);
  }

  /** The served versions of a group, never from the cache. */
  async versions(group: string): Promise<string[]> {
    const reply = await this.client.get(`/apis/${encodeURIComponent(group)}`);
    return reply ? arrayAt(reply, 'versions', SUBJECT).map((version) => nameAt(version, 'version')) : [];
  }

  private ask(apiVersion: string): Promise<Kinds> {
    return this.requests.fetch(apiVersion, () => this.read(apiVersion));
  }

  private async read(apiVersion: string): Promise<Kinds> {
    const list = await this.client.get(groupVersionPath(apiVersion));
    // Every API server serves v1, so this 404 is a proxy's. Believing it would make every object look deleted.
    if (!list && apiVersion === 'v1') throw malformed(SUBJECT, 'the core API is not found');
    const kinds = new Map<string, ServedKind>();
    for (const resource of list ? arrayAt(list, 'resources', SUBJECT) : []) {
      const plural = nameAt(resource, 'name');
      const namespaced = valueAt(resource, 'namespaced');
      if (plural.includes('/')) continue;
      if (typeof namespaced !== 'boolean') throw malformed(SUBJECT, 'a resource has no scope');
      kinds.set(nameAt(resource, 'kind'), { plural, namespaced });
    }
    this.remember(apiVersion, kinds);
    return kinds;
  }

  private remember(apiVersion: string, kinds: Kinds): void {
    this.client.budget?.chargeCache(cachedBytes(kinds) - cachedBytes(this.known.get(apiVersion)));
    if (kinds.size > 0) this.known.set(apiVersion, kinds);
    else this.known.delete(apiVersion);
  }

  private async readEverything(): Promise<string[]> {
    const get = (path: string): Promise<Json> => this.client.request('GET', path, { accept: AGGREGATED });
    const [core, named] = await Promise.all([get('/api'), get('/apis')]);
    if (valueAt(named, 'groups') === undefined) {
      return [core, named].flatMap((list) => arrayAt(list, 'items', SUBJECT).flatMap(listApis));
    }
    return this.readEachGroup(named);
  }

  /** A server before Kubernetes 1.27, or a proxy, answers `/apis` with the names of the groups alone. */
  private async readEachGroup(named: Json): Promise<string[]> {
    const versions = arrayAt(named, 'groups', SUBJECT).flatMap((group) => arrayAt(group, 'versions', SUBJECT));
    if (versions.length > MAX_GROUP_VERSIONS)
      throw malformed(SUBJECT, `it has over ${MAX_GROUP_VERSIONS} API versions`);
    const apis: string[][] = [];
    for (const apiVersion of new Set(['v1', ...versions.map((version) => nameAt(version, 'groupVersion'))])) {
      // Helm too goes on without the kinds of an APIService that has no backend.
      const kinds = await this.ask(apiVersion).catch(ignoring(503));
      apis.push([apiVersion, ...[...(kinds?.keys() ?? [])].map((kind) => `${apiVersion}/${kind}`)]);
    }
    return apis.flat();
  }
}

function listApis(group: Json): string[] {
  const name = stringAt(group, 'metadata', 'name');
  return optionalArrayAt(group, 'versions').flatMap((version) => {
    const apiVersion = (name ? `${name}/` : '') + nameAt(version, 'version');
    const resources = optionalArrayAt(version, 'resources').flatMap((resource) => [
      resource,
      ...optionalArrayAt(resource, 'subresources'),
    ]);
    const kinds = resources
      .map((resource) => stringAt(resource, 'responseKind', 'kind'))
      .filter((kind) => kind !== undefined);
    return [apiVersion, ...kinds.map((kind) => `${apiVersion}/${kind}`)];
  });
}

function optionalArrayAt(parent: Json, field: string): Json[] {
  return isJsonObject(parent) && parent[field] === undefined ? [] : arrayAt(parent, field, SUBJECT);
}

function nameAt(parent: Json, field: string): string {
  const name = valueAt(parent, field);
  if (!isName(name)) throw malformed(SUBJECT, `an entry has no ${field}`);
  return name;
}

function cachedBytes(kinds: Kinds = new Map()): number {
  return countedBytes([...kinds].flatMap(([kind, { plural }]) => [kind, plural]));
}

function countedBytes(names: string[]): number {
  return Math.max(names.reduce((sum, name) => sum + NAME_BYTES + 2 * name.length, 0) - USUAL_BYTES, 0);
}

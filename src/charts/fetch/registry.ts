// Reads a chart in an OCI registry. `helm pull` is not used, since it sends the login without TLS wherever the registry's
// token service or a redirect has an http:// address.
import semver from 'semver';
import { isExactVersion, type ChartRef } from '../../api/chart.js';
import { parseJson, sha256, stringAt, valueAt } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import {
  registryLogin,
  type FetchOptions,
  type RegistryLogin,
  type RemoteAccess,
} from '../../sources/remote/access.js';
import { download, HttpRefusal, type HttpReply, type HttpRequest } from '../../sources/remote/http.js';
import { chooseVersion } from '../../sources/remote/ranges.js';

const MAX_PAGES = 100;
const MANIFEST_TYPES = 'application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json';
const CHART_CONFIG_TYPE = 'application/vnd.cncf.helm.config.v1+json';
const CHART_LAYER_TYPES = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];

/** One chart's versions in a registry. Each method throws an InputError. */
export class RegistryChart {
  private readonly path: string;
  private readonly base: URL;
  private readonly login: RegistryLogin;
  private authorization: string | undefined;

  /** `reference` is `oci://host/path/name`. */
  constructor(
    reference: string,
    { plainHTTP }: Pick<ChartRef, 'plainHTTP'>,
    private readonly access: RemoteAccess,
    private readonly options: FetchOptions,
  ) {
    const [host = '', ...folders] = reference.replace('oci://', '').split('/');
    this.path = folders.join('/');
    const server = `${plainHTTP ? 'http' : 'https'}://${host === 'docker.io' ? 'registry-1.docker.io' : host}`;
    if (!URL.canParse(server)) throw new InputError('that is not a valid address');
    this.base = new URL(`/v2/${this.path}/`, server);
    this.login = registryLogin(reference, access);
    this.authorization = this.login.kind === 'accessToken' ? `Bearer ${this.login.token}` : undefined;
  }

  /** The tags as versions: Helm writes a version's `+` as `_`. */
  async versions(): Promise<string[]> {
    const tags: string[] = [];
    let url = new URL('tags/list?n=1000', this.base);
    for (let page = 0; page < MAX_PAGES; page++) {
      const { body, headers } = await this.get(url);
      tags.push(...parseTags(body));
      const next = nextPage(url, String(headers.link));
      if (!next) return tags.map((tag) => tag.replaceAll('_', '+'));
      url = next;
    }
    throw new InputError(`its list of tags has more than ${MAX_PAGES} pages`);
  }

  /** The archive of a version, or of the highest one in a range. */
  async pull(wanted: string): Promise<Buffer> {
    // An exact version needs no list of tags, unless its tag is spelled otherwise, as with a `v`.
    const tagged = isExactVersion(wanted) ? await this.chartManifest(wanted) : undefined;
    const manifest = tagged ?? (await this.manifestOfHighest(wanted));
    const layer = listAt(manifest, 'layers').find((item) =>
      CHART_LAYER_TYPES.includes(stringAt(item, 'mediaType') ?? ''),
    );
    const digest = digestIn(layer);
    const { body } = await this.get(new URL(`blobs/${digest}`, this.base));
    const actual = `sha256:${sha256(body)}`;
    if (actual !== digest)
      throw new InputError(`the archive has the digest ${actual}, and its manifest says ${digest}`);
    return body;
  }

  /** Only a tag that is a whole version counts, since one such as `1.2` or `20240101` is not a chart's. */
  private async manifestOfHighest(wanted: string): Promise<unknown> {
    const tags = await this.versions().catch(ignoringNotFound);
    const version = chooseVersion(tags?.filter((tag) => tag === wanted || semver.valid(tag)) ?? [], wanted);
    const manifest = version && (await this.chartManifest(version));
    if (!manifest) throw new InputError('that version is not found');
    return manifest;
  }

  /** A tag names the chart's manifest, or an index that lists it. Undefined if there is no such tag. */
  private async chartManifest(version: string): Promise<unknown> {
    const tagged = await this.manifest(version.replaceAll('+', '_'));
    const listed = listAt(tagged, 'manifests');
    if (listed.length === 0) return tagged;
    const chart = listed.find((item) => stringAt(item, 'artifactType') === CHART_CONFIG_TYPE) ?? listed[0];
    return this.manifest(digestIn(chart));
  }

  private async manifest(tagOrDigest: string): Promise<unknown> {
    const reply = await this.get(new URL(`manifests/${tagOrDigest}`, this.base), MANIFEST_TYPES).catch(
      ignoringNotFound,
    );
    return reply && (parseJson(String(reply.body)) ?? {});
  }

  /** Logs in if the registry asks for that. A server that the registry redirects to gets no login, even if it asks. */
  private async get(url: URL, accept?: string): Promise<HttpReply> {
    try {
      return await this.send({ url, accept, authorization: this.authorization });
    } catch (error) {
      const isChallenge = error instanceof HttpRefusal && error.status === 401 && error.origin === this.base.origin;
      if (!isChallenge || this.login.kind === 'accessToken') throw error;
      const challenge = String(error.headers['www-authenticate']);
      this.authorization = /^bearer /i.test(challenge) ? await this.bearerFor(challenge) : this.basic();
      if (!this.authorization) throw error;
      return this.send({ url, accept, authorization: this.authorization });
    }
  }

  /** Asks the token service that the registry names. Most registries require that even of anonymous readers. */
  private async bearerFor(challenge: string): Promise<string> {
    const { login } = this;
    const parameter = (name: string): string | undefined =>
      new RegExp(`\\b${name}="([^"]+)"`, 'i').exec(challenge)?.[1];
    const url = URL.parse(parameter('realm') ?? '');
    if (!url) throw new InputError('it names no token service');
    if (login.kind !== 'anonymous' && url.protocol !== 'https:' && url.protocol !== this.base.protocol)
      throw new InputError('its token service has no TLS, so the login is not sent there');
    const service = parameter('service');
    const scope = parameter('scope') ?? `repository:${this.path}:pull`;
    const reply = await this.askForToken(url, service ? { service, scope } : { scope });
    const answer = parseJson(String(reply.body));
    const token = stringAt(answer, 'access_token') || stringAt(answer, 'token');
    if (!token || /[^!-~]/.test(token)) throw new InputError('its token service gave no token');
    return `Bearer ${token}`;
  }

  private askForToken(url: URL, query: Record<string, string>): Promise<HttpReply> {
    const { login } = this;
    if (login.kind === 'refreshToken') {
      const form = { ...query, grant_type: 'refresh_token', refresh_token: login.token, client_id: 'outfitter' };
      return this.send({ url, form });
    }
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    return this.send({ url, authorization: this.basic() });
  }

  private basic(): string | undefined {
    return this.login.kind === 'password' ? `Basic ${this.login.encoded}` : undefined;
  }

  private send(request: Omit<HttpRequest, 'server' | 'tls'>): Promise<HttpReply> {
    return download({ ...request, server: 'registry', tls: this.access }, this.options);
  }
}

function ignoringNotFound(error: unknown): undefined {
  if (error instanceof HttpRefusal && error.status === 404) return undefined;
  throw error;
}

function parseTags(body: Buffer): string[] {
  const listed = valueAt(parseJson(String(body)), 'tags');
  if (listed === null) return [];
  if (!Array.isArray(listed)) throw new InputError('its answer is not a list of tags');
  return listed.filter((tag) => typeof tag === 'string');
}

/** The page that the Link header names as the next. Undefined if `url` is the last. */
function nextPage(url: URL, linkHeader: string): URL | undefined {
  const [, link] = /<([^>]+)>\s*;\s*rel="?next/.exec(linkHeader) ?? [];
  if (!link) return undefined;
  const next = URL.parse(link, url.href);
  if (!next || next.origin !== url.origin) throw new InputError('its list of tags goes on at another server');
  return next;
}

function listAt(manifest: unknown, field: string): unknown[] {
  const list = valueAt(manifest, field);
  return Array.isArray(list) ? list : [];
}

function digestIn(descriptor: unknown): string {
  const digest = stringAt(descriptor, 'digest') ?? '';
  if (!/^sha256:[0-9a-f]{64}$/.test(digest)) throw new InputError('that version is not a Helm chart');
  return digest;
}

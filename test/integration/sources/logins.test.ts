// Where a secretRef's login goes. The servers are stand-ins that note what they are sent.
import { text } from 'node:stream/consumers';
import { create } from 'tar';
import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { Charts } from '../../../src/charts/fetch/downloads.js';
import { ChartVersions } from '../../../src/charts/fetch/versions.js';
import { sha256 } from '../../../src/lib/json.js';
import { Dependencies, UNTRACKED } from '../../../src/runtime/dependencies.js';
import { Programs } from '../../../src/runtime/program.js';
import { Authority } from '../../../src/sandbox/access.js';
import { fetchCommit } from '../../../src/sources/remote/git.js';
import { folderOf } from '../../support/command.js';
import { FAR_HOST } from '../../support/connect-proxy.js';
import { base64 } from '../../support/scenario.js';
import { startStandIn } from '../../support/stand-in-server.js';

const LOGIN = { username: 'reader', password: 'hunter2' };
const BASIC = `Basic ${base64('reader:hunter2')}`;
const LOGINS = [
  [LOGIN, BASIC],
  [{ bearerToken: 'hunter2' }, 'Bearer hunter2'],
] as const;

const authority = await Authority.create('logins');
const TLS = await authority.serverCertificate(FAR_HOST);
const programs = new Programs({ PATH: process.env.PATH }, DEFAULT_LIMITS, new AbortController().signal);
const options = { programs, limits: DEFAULT_LIMITS, authority: authority.pair.cert };

const ask = (response, challenge = 'Basic realm="test"') =>
  response.writeHead(401, { 'www-authenticate': challenge }).end();
const refuse = (_request, response) => ask(response);
/** It asks for a login, and then sends the client to `url`. */
const redirectTo = (url) => (request, response) =>
  request.headers.authorization ? response.writeHead(307, { location: url + request.url }).end() : ask(response);

const fetchCatalog = (server, access, fields = {}): Promise<any> =>
  fetchCommit(options, { url: `${server.url}/catalog.git`, ...fields }, access, () => () => true);

/** Downloads a chart, as the controller does, and lists its versions, as `outdated` does. */
function fetchChart(fields, data, mirrors: any[] = []): Promise<any[]> {
  const settings: any = { ...options, mirrors, objects: { values: async () => ({ data }) } };
  const ref = { name: 'app', version: '1.0.0', secretRef: { name: 'login' }, ...fields };
  const user = { set: { namespace: 'a', name: 'a' }, place: 'app', track: UNTRACKED };
  return Promise.all([
    new Charts({ ...settings, dependencies: new Dependencies() }).get(ref, user),
    new ChartVersions(settings).list(ref, 'a'),
  ]);
}

const both = (message) => [0, 1].map(() => expect.objectContaining({ message: expect.stringContaining(message) }));

/** Answers as a registry that has the chart `charts/app` in these tags. */
async function registryAnswers(tags = ['1.0.0']) {
  const cwd = folderOf({ 'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n' });
  const archive = await create({ cwd, gzip: true }, ['app']).concat();
  const digest = `sha256:${sha256(archive)}`;
  const layers = [
    { mediaType: 'application/vnd.cncf.helm.chart.provenance.v1.prov', digest: `sha256:${sha256('')}` },
    { mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', digest },
  ];
  const files = new Map<string, string | Buffer>([
    ['/v2/charts/app/tags/list?n=1000', JSON.stringify({ tags })],
    ['/v2/charts/app/manifests/1.0.0', JSON.stringify({ layers })],
    [`/v2/charts/app/blobs/${digest}`, archive],
  ]);
  const answer = ({ url }, response) => response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  return Object.assign(answer, { files, digest });
}

describe('an http:// URL gets a login only with plainHTTP', () => {
  test.for(LOGINS)("a catalog's %j", async ([access, header]) => {
    const server = await startStandIn(refuse);
    expect((await fetchCatalog(server, access)).message).toContain('allow that with plainHTTP: true');
    expect(server.paths).toEqual([]);
    await fetchCatalog(server, access, { plainHTTP: true });
    expect(server.logins).toContain(header);
  });

  test.for(LOGINS)("a chart repository's %j", async ([access, header]) => {
    const server = await startStandIn(refuse);
    expect(await fetchChart({ repository: server.url }, access)).toEqual(both('allow that with plainHTTP: true'));
    expect(server.paths).toEqual([]);
    await fetchChart({ repository: server.url, plainHTTP: true }, access);
    expect(server.logins).toEqual([header, header]);
  });

  test('with no login it needs nothing', async () => {
    const server = await startStandIn((_request, response) => response.writeHead(404).end());
    expect(await fetchChart({ repository: server.url }, {})).toEqual(both('answers 404'));
    expect((await fetchCatalog(server, {})).message).toContain('not found');
  });

  test("a registry's token service gets none", async () => {
    const service = await startStandIn(refuse);
    const registry = await startStandIn((_request, response) => ask(response, `Bearer realm="${service.url}"`), TLS);
    const results = await fetchChart({ repository: `oci://${registry.host}/charts` }, LOGIN);
    expect(results).toEqual(both('its token service has no TLS'));
    expect(service.paths).toEqual([]);
  });
});

describe.for([
  ['without TLS', undefined],
  ['with TLS', TLS],
] as const)('another server %s gets no login', ([, tls]) => {
  test.for(LOGINS)('after a redirect, of %j', async ([access, header]) => {
    const other = await startStandIn((request, response) => ask(response, `Bearer realm="${other.url}/token"`), tls);
    const server = await startStandIn(redirectTo(other.url), TLS);
    await fetchChart({ repository: server.url }, access);
    await fetchChart({ repository: `oci://${server.host}/charts` }, access);
    await fetchCatalog(server, access);
    expect(server.logins).toContain(header);
    expect(other.paths).toContain('/v2/charts/app/manifests/1.0.0');
    expect(other.logins).toEqual([]);
  });

  test('as a mirror', async () => {
    const named = await startStandIn(refuse, TLS);
    const mirror = await startStandIn(refuse, tls);
    const results = await fetchChart({ repository: named.url }, LOGIN, [{ from: named.url, to: mirror.url }]);
    expect(results).toEqual(both('answers 401'));
    expect([named.paths, mirror.logins]).toEqual([[], []]);
  });
});

describe('a registry', () => {
  test('that is a mirror gets the login that a Docker config has for it', async () => {
    const answer = await registryAnswers();
    const named = await startStandIn(refuse, TLS);
    const mirror = await startStandIn(
      (request, response) => (request.headers.authorization ? answer(request, response) : ask(response)),
      TLS,
    );
    const auths = { [named.host]: LOGIN, [mirror.host]: { auth: base64('site:own') } };
    const results = await fetchChart(
      { repository: `oci://${named.host}/charts` },
      { ...LOGIN, '.dockerconfigjson': JSON.stringify({ auths }) },
      [{ from: named.host, to: mirror.host }],
    );
    expect(results).toMatchObject([{ version: '1.0.0' }, ['1.0.0']]);
    expect(new Set(mirror.logins)).toEqual(new Set([`Basic ${base64('site:own')}`]));
  });

  test.for([
    ['no login', {}, 'GET'],
    ['a password', LOGIN, `GET ${BASIC}`],
    ['a refresh token', { identitytoken: 'hunter2' }, 'POST hunter2'],
  ] as const)('gives a token for %s, and its storage gets neither', async ([, login, expected]) => {
    const answer = await registryAnswers(['0.9.0', '1.0.0', 'v0.9.1', '1.1', '1.2.0-rc.1', '2.0.0', 'latest']);
    const storage = await startStandIn(answer, TLS);
    const service = await startStandIn(async (request, response) => {
      const form = new URLSearchParams((await text(request)) || request.url.split('?')[1]);
      const given = [request.method, request.headers.authorization ?? form.get('refresh_token') ?? []].flat().join(' ');
      const isRight = given === expected && form.get('scope') === 'own' && form.get('service') === 'test';
      response.writeHead(isRight ? 200 : 401).end('{"token": "granted"}');
    }, TLS);
    const registry = await startStandIn((request, response) => {
      if (request.headers.authorization !== 'Bearer granted')
        return ask(response, `Bearer realm="${service.url}/token",service="test",scope="own"`);
      return request.url.includes('/blobs/') ? redirectTo(storage.url)(request, response) : answer(request, response);
    }, TLS);
    const access = { '.dockerconfigjson': JSON.stringify({ auths: { [registry.host]: login } }) };
    const [chart] = await fetchChart({ repository: `oci://${registry.host}/charts`, version: '1.x' }, access);
    expect(chart).toMatchObject({ version: '1.0.0', digest: answer.digest });
    expect([storage.paths.length, storage.logins]).toEqual([1, []]);
  });

  test('may list the chart in an index, and must send the archive that its manifest names', async () => {
    const answer = await registryAnswers();
    const { files } = answer;
    const manifest = files.get('/v2/charts/app/manifests/1.0.0')!;
    const digest = `sha256:${sha256(manifest)}`;
    files.set(`/v2/charts/app/manifests/${digest}`, manifest);
    files.set('/v2/charts/app/manifests/1.0.0', JSON.stringify({ manifests: [{ digest }] }));
    const repository = `oci://${(await startStandIn(answer, TLS)).host}/charts`;
    expect((await fetchChart({ repository }, {}))[0].digest).toBe(answer.digest);
    files.set(`/v2/charts/app/blobs/${answer.digest}`, 'other');
    expect((await fetchChart({ repository }, {}))[0].message).toContain(`its manifest says ${answer.digest}`);
  });
});

// `outfitter ui` on real API servers, in Chromium.
import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { click, screenshots, shows, test } from '../../support/browser.js';
import { GREETING, settings, useChart } from '../../support/charts.js';
import { command, commandIn, folderOf, startCommand } from '../../support/command.js';
import { HELM } from '../../support/programs.js';
import { canary, REFUSED, staged, version } from '../../support/rollouts.js';
import { base64, Scenario, SOURCE_TYPE, uniqueName } from '../../support/scenario.js';
import { userWith } from '../../support/user-roles.js';

const kubeconfigFor = (access) => join(folderOf({ config: formatKubeconfig(access) }), 'config');

async function startUi(kubeconfig, ...flags) {
  const ui = startCommand(['ui', ...flags], { kubeconfig });
  await expect
    .poll(() => ui.output)
    .toMatchObject({ stdout: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+\/#\/\?token=[\w-]{32}\n$/) });
  return { ...ui, address: ui.output.stdout.trim() };
}

const uiOf = (s) => startUi(undefined, '--kubeconfig', s.management.info.kubeconfigFile, '-n', s.namespace);

test('a rollout is followed live, its diff hides Secrets, and the command on the page approves it', async ({
  s,
  open,
}) => {
  const secret = (password) =>
    s.secret(
      'hidden',
      { 'all.yaml': `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: ${password}}}` },
      { type: SOURCE_TYPE },
    );
  await secret('first-password');
  const r = await staged(s, {
    rollout: { waves: [canary(), { name: 'production', approval: 'Manual' }] },
    spec: { resources: [s.ref(), s.ref('hidden', { kind: 'Secret' })] },
  });
  const page = await open((await uiOf(s)).address);
  await shows(page, 'Every set is ready');
  await s.source(version('2'));
  await click(page, /^Needs approval/);
  await shows(page, /canary Done.*production Needs approval.*- +version: "1" \+ +version: "2"/);
  await screenshots(page, 'real-approval');
  const [, ...args] = (await page.locator('.command code').first().innerText()).split(' ');
  expect(await command(args)).toMatchObject({ code: 0 });
  await shows(page, /production Done/);
  await r.has(s.b, '2');

  await secret('second-password');
  await shows(page, /Secret \S+-hidden changed/, '.diff');
  expect(await page.content()).not.toMatch(new RegExp(`-password|${base64('second-password')}`));
  await s.source(version('3', REFUSED));
  await shows(page, /Rollout halted.*Not_A_Name.*outfitter rollout undo/);
  await screenshots(page, 'real-halted');
  await click(page, 'Fleet');
  await click(page, s.name('b'));
  await shows(page, /History.*New revision Changed: ConfigMap \S+-source.*update ConfigMap \S+addon.*Installed/);
  await screenshots(page, 'real-cluster');
});

test('newer charts are looked for only on request, and an upgrade is checked', async ({ s, remotes, open, skip }) => {
  skip(!HELM[4], 'there is no Helm');
  const chart = await remotes.publish({
    ...GREETING,
    'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\nkubeVersion: "<1.40.0-0"',
  });
  await Promise.all([s.cluster(), useChart(s, remotes, chart)]);
  await s.until('Applied');
  await remotes.publish(GREETING, { version: '2.0.0' });
  const asked = remotes.requests.length;
  const page = await open((await uiOf(s)).address);
  await click(page, 'Versions');
  await shows(page, '1.0.0 1 cluster Not checked');
  expect(remotes.requests).toHaveLength(asked);
  await click(page, 'Check for newer versions', 'button');
  await shows(page, '2.0.0 needs an edit of the set');
  await screenshots(page, 'real-versions');

  await click(page, 'Kubernetes upgrade');
  for (const [to, answer] of [
    ['next', 'Give a Kubernetes version'],
    ['1.35', '1 of 1 cluster fit for Kubernetes 1.35'],
    ['1.40', /0 of 1 cluster fit for Kubernetes 1\.40 Not fit.*<1\.40/],
  ]) {
    await page.getByRole('textbox').fill(to);
    await page.keyboard.press('Enter');
    await shows(page, answer);
  }
  await page.reload();
  await shows(page, '0 of 1 cluster fit');
  await screenshots(page, 'real-upgrade');
});

test('it names a missing right, goes on once that is granted, and says when the API server is lost', async ({
  s,
  open,
  proxies,
}) => {
  await staged(s);
  const proxy = await proxies.tcp(s.management);
  await s.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: s.id } });
  const path = `/api/v1/namespaces/${s.namespace}/serviceaccounts/${s.id}/token`;
  const { token } = (await s.management.client.request('POST', path, { body: { spec: {} } })).status;
  const kubeconfig = kubeconfigFor({ ...proxy.access, user: { token } });
  const page = await open((await startUi(kubeconfig, '-n', s.namespace)).address);
  await shows(page, /You lack a right.*cannot list resource/, '.banner');
  await screenshots(page, 'real-no-right');

  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: s.id } };
  const rules = [
    {
      apiGroups: ['cluster.x-k8s.io', 'outfitter.cluster.x-k8s.io'],
      resources: ['*'],
      verbs: ['get', 'list', 'watch'],
    },
  ];
  await s.apply([
    { ...rbac, kind: 'Role', rules },
    {
      ...rbac,
      kind: 'RoleBinding',
      roleRef: { kind: 'Role', name: s.id },
      subjects: [{ kind: 'ServiceAccount', name: s.id }],
    },
  ]);
  await click(page, new RegExp(`^${s.name('set')}`));
  await shows(page, /canary Done.*Revisions You lack a right to see this.*in Secrets of namespace/);
  await screenshots(page, 'real-viewer');
  proxy.close();
  await shows(page, /Lost the management cluster.*What you see is from/, '.banner');
  await page.reload();
  await shows(page, /Lost the management cluster.*What you see is from/, '.banner');
});

test("a viewer in the fleet's namespace, who sees no Cluster, sees the sets' failures as status does", async ({
  shared: { management },
  open,
  skip,
}) => {
  skip(!HELM[4], 'there is no Helm');
  const fleet = new Scenario(management, uniqueName());
  await management.createNamespace(fleet.namespace);
  const metadata = { name: fleet.name('set'), namespace: fleet.namespace };
  const [
    {
      metadata: { generation },
    },
  ] = await fleet.set({ namespaceSelector: {} });
  // The status is written here, since a controller for all namespaces would serve the other tests' sets too.
  const conditions = ['Ready', 'ResourcesApplied'].map((type) => ({
    type,
    status: 'False',
    reason: 'ApplyFailed',
    message: `2 of 3 clusters not ${type}. team/east: the webhook refuses it`,
    lastTransitionTime: '2027-01-01T00:00:00Z',
  }));
  const status = {
    observedGeneration: generation,
    clusters: { matched: 3, updated: 1, ready: 1, failed: 2 },
    conditions,
  };
  await management.patch('ClusterResourceSet', metadata.name, metadata.namespace, { status }, '/status');
  const { kubeconfig } = await userWith(fleet, 'viewer');
  expect((await commandIn(fleet, ['status'], { kubeconfig })).stdout).toContain('the webhook refuses it');
  const page = await open((await startUi(kubeconfig, '-n', fleet.namespace)).address);
  await shows(page, /ApplyFailed.*the webhook refuses it.*in namespaces that you may not read/);
  await screenshots(page, 'real-fleet-viewer');
});

test('the check for newer versions shows each answer as it comes, while a repository hangs', async ({
  s,
  remotes,
  open,
  skip,
}) => {
  skip(!HELM[4], 'there is no Helm');
  const chart = await remotes.publish(GREETING);
  const other = await remotes.publish(settings('key: other'), { name: 'other', into: 'slow' });
  await s.cluster();
  await useChart(s, remotes, chart);
  await s.until('Applied');
  await useChart(s, remotes, other, {}, { clusterSelector: { matchLabels: { none: 'none' } } }, 'first');
  await s.untilSet('NoClusters', 'first');
  const serve = remotes.serve.bind(remotes);
  remotes.serve = (request, response) => request.url.startsWith('/slow') || serve(request, response);
  const page = await open((await uiOf(s)).address);
  await click(page, 'Versions');
  await click(page, 'Check for newer versions', 'button');
  await shows(page, /Asking the repositories… 1 of 2.*Not checked.*Up to date/);
  await screenshots(page, 'real-versions-partial');
});

test('the server asks for the token, its own Host and Origin, and has only fixed endpoints', async ({ shared }) => {
  const { kubeconfigFile } = shared.management.info;
  const ui = await startUi(kubeconfigFile);
  const { port, origin, hash } = new URL(ui.address);
  const authorization = `Bearer ${hash.split('=')[1]}`;
  const ask = async (line, headers) => {
    const [method, path] = line.split(' ');
    const [response] = await once(request({ host: '127.0.0.1', port, method, path, headers }).end(), 'response');
    await text(response);
    expect(response.headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(response.headers['access-control-allow-origin']).toBeUndefined();
    return response.statusCode;
  };
  const cases = [
    ['GET /', {}, 200],
    ['GET /api/history', { authorization }, 200],
    ['GET /api/history', { authorization, origin }, 200],
    ['GET /api/history', { authorization, host: 'localhost:8080', origin: 'http://localhost:8080' }, 200],
    ['GET /api/fleet', {}, 401],
    ['POST /api/outdated', {}, 401],
    ['GET /api/history', { authorization: `${authorization}x` }, 401],
    [`GET /api/history?token=${hash.split('=')[1]}`, {}, 401],
    ['GET /', { host: `example.com:${port}` }, 403],
    ['GET /api/history', { authorization, host: `localhost.example.com:${port}` }, 403],
    ['GET /api/history', { authorization, origin: 'http://example.com' }, 403],
    ['GET /api/history', { authorization, origin: 'http://127.0.0.1:1' }, 403],
    ['OPTIONS /api/history', { origin: 'null' }, 403],
    ['GET /api/v1/secrets', { authorization }, 404],
    ['GET /../package.json', { authorization }, 404],
    ['GET /api/revisions?set=../../secrets', { authorization }, 404],
    ['DELETE /api/cluster', { authorization }, 404],
    ['POST /api/upgrade?to=../x', { authorization }, 400],
  ];
  expect(await Promise.all(cases.map(async ([line, headers]) => [line, headers, await ask(line, headers)]))).toEqual(
    cases,
  );
  expect(await command(['ui', '--port', port], { kubeconfig: kubeconfigFile })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`port ${port} is in use`),
  });
  ui.child.kill('SIGINT');
  expect((await ui.ended).code).toBe(0);
});

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { untilBuild } from '../../support/builds.js';
import { GREETING } from '../../support/charts.js';
import { command, commandIn, folderOf } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { kustomization } from '../../support/kustomizations.js';
import { HELM, KUSTOMIZE } from '../../support/programs.js';
import { canary } from '../../support/rollouts.js';
import { API, base64, configMap, eventually, manifests, Scenario } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';
import { HAS_SOPS, newAgeKey } from '../../support/sops.js';

const sourceRef = { kind: 'AddonCatalog', name: 'platform' };
const APP = { kind: 'Directory', name: 'app', sourceRef, path: 'app' };
const DATA = { only: '^(data|stringData)$' };
const secret = (name, password) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData: { password } });
const untilPassword = (s, name, password, server = s.a) =>
  eventually(async () => expect((await s.live('Secret', name, server))?.data.password).toBe(base64(password)));

describe.skipIf(!HAS_SOPS || !KUSTOMIZE || !HELM[4])('SOPS', () => {
  test("decrypts manifests, generators' files and value files, and shows no value anywhere", async ({
    own,
    remotes,
  }) => {
    const scratch = folderOf();
    const s = await own({ env: { TMPDIR: scratch } });
    const key = await newAgeKey();
    const files = async (round) => ({
      'app/db.yaml': await key.encrypt(manifests(secret('db', `hunter-db-${round}`)), DATA),
      'app/login.env': await key.encrypt(`password=hunter-env-${round}\n`, { name: 'login.env' }),
      'app/password': await key.encrypt(`hunter-file-${round}`, { name: 'password' }),
      'app/plain.yaml': manifests(configMap('plain', { round: `${round}` }), configMap('copy', { password: 'none' })),
      'app/kustomization.yaml': kustomization({
        resources: ['db.yaml', 'plain.yaml'],
        generatorOptions: { disableNameSuffixHash: true },
        secretGenerator: [
          { name: 'env', envs: ['login.env'] },
          { name: 'file', files: ['password'] },
        ],
        replacements: [
          {
            source: { kind: 'Secret', name: 'db', fieldPath: 'stringData.password' },
            targets: [{ select: { name: 'copy' }, fieldPaths: ['data.password'] }],
          },
        ],
      }),
      ...Object.fromEntries(Object.entries(GREETING).map(([path, text]) => [`chart/${path}`, text])),
      'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      [`values/${s.name('a')}.yaml`]: await key.encrypt(`greeting: [hunter-a-${round}]`),
      [`values/${s.name('b')}.yaml`]: await key.encrypt(`greeting: hunter-b-${round}`),
    });
    await remotes.push(await files(1));
    await Promise.all([s.catalog(remotes), s.cluster('a', { labels: { tier: 'canary' } }), s.cluster('b')]);
    await s.set({
      resources: [APP, { kind: 'HelmChart', name: 'chart', chart: { sourceRef, path: 'chart' } }],
      valueFiles: [{ sourceRef, path: 'values/{{cluster.name}}.yaml', into: 'chartValues.chart' }],
      decryption: { secretRef: await s.secretRef(key.secret, 'keys') },
      rollout: { waves: [canary('0s'), { name: 'production', approval: 'Manual' }] },
    });
    await s.untilSet('Ready');
    for (const name of ['db', 'env', 'file']) await untilPassword(s, name, `hunter-${name}-1`);
    expect([await s.data('settings'), await s.data('settings', s.b), await s.data('copy')]).toEqual([
      { greeting: '[hunter-a-1]' },
      { greeting: 'hunter-b-1' },
      { password: 'hunter-db-1' },
    ]);

    // Encrypting the same values again is no new revision.
    const { revision } = (await s.get('ClusterResourceSet', 'set')).status;
    await untilBuild(s, 'Built', (await remotes.push(await files(1))).slice(0, 7));
    expect((await s.get('ClusterResourceSet', 'set')).status.revision).toBe(revision);

    const second = await files(2);
    // Other tests' clusters are on this management cluster too.
    const fromCheckout = [
      `--source=platform=${folderOf(second)}`,
      ...['a', 'b'].map((name) => `--cluster=${s.name(name)}`),
    ];
    const preview = await commandIn(s, ['diff', ...fromCheckout]);
    await remotes.push(second);
    await untilPassword(s, 'db', 'hunter-db-2');
    await s.until('WaitingForRollout', { cluster: 'b' });
    await s.restart('SIGTERM', () => s.b.delete('Secret', 'db', s.id));
    await untilPassword(s, 'db', 'hunter-db-1', s.b);

    const set = s.name('set');
    const [changes, ...others] = await Promise.all(
      [
        ['rollout', 'diff', set],
        ['values', set, '--cluster', s.name('a')],
        ['render', ...fromCheckout],
        ['history'],
        ['status', set],
      ].map((args) => commandIn(s, args)),
    );
    expect([preview.stdout, changes.stdout]).toEqual([
      expect.stringMatching(/update ConfigMap \S+\/copy[^]*update ConfigMap \S+\/plain[^]*- 1\s+\+ 2/),
      expect.stringMatching(/\+ +round: "2"[^]*\[hidden\]/),
    ]);
    expect(others.map(({ stderr }) => stderr).join('')).not.toContain('error');
    // A running controller polls Git in folders that come and go.
    await s.controller.stop('SIGKILL');
    const onDisk = readdirSync(scratch, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
    const seen = JSON.stringify([preview, changes, others, onDisk, await s.visibleText()]);
    expect(seen).not.toMatch(new RegExp(`hunter|${base64('hunter')}|AGE-SECRET`));
  });

  test('fails by name for a wrong key, a tampered file and a key service, and the last good build stays', async ({
    own,
    remotes,
  }) => {
    const s = await own();
    const [key, other] = await Promise.all([newAgeKey(), newAgeKey()]);
    const encrypt = (password, by = key) => by.encrypt(manifests(secret('db', password)), DATA);
    await remotes.push({ 'app/db.yaml': await encrypt('hunter-1') });
    await Promise.all([s.catalog(remotes), s.cluster()]);
    await s.set({ resources: [APP], prune: true, decryption: { secretRef: await s.secretRef(key.secret, 'keys') } });
    await untilPassword(s, 'db', 'hunter-1');

    await s.secretRef(other.secret, 'keys');
    await untilBuild(s, 'RenderFailed', 'no age key');
    await s.secretRef(key.secret, 'keys');
    await untilBuild(s, 'Built');

    const next = await encrypt('hunter-2');
    const vault = `sops:\n    hc_vault:\n        - {vault_address: "${remotes.url}", engine_path: vault, key_name: a, enc: a, created_at: "2026-01-01T00:00:00Z"}\n`;
    for (const [text, cause] of [
      [next.replace('name: db', 'name: stolen'), 'it was changed after it was encrypted'],
      [next.replace('sops:\n', vault), 'it is encrypted for HashiCorp Vault (hc_vault)'],
      [next.replace(/^sops:[^]*/m, ''), 'it was changed after it was encrypted'],
      [
        await encrypt('hunter-2', other),
        `no age key in Secret ${s.name('keys')} decrypts it. It is encrypted for ${other.recipient}`,
      ],
    ]) {
      const commit = await remotes.push({ 'app/db.yaml': text });
      await untilBuild(s, 'RenderFailed', `at ${commit.slice(0, 7)}: app/db.yaml: ${cause}`);
    }
    await s.a.delete('Secret', 'db', s.id);
    await untilPassword(s, 'db', 'hunter-1');
    expect(remotes.requests.filter((path) => !path.includes('.git/'))).toEqual([]);
    expect(await s.visibleText()).not.toContain('hunter');

    // The missing key needs no new commit.
    await s.secretRef({ ...key.secret, 'other.agekey': other.secret['age.agekey'].replaceAll('\n', '\r\n') }, 'keys');
    await untilPassword(s, 'db', 'hunter-2');
  });

  test("never uses another namespace's keys, or the controller's own", async ({ s, sandbox, remotes }) => {
    const [key, other] = await Promise.all([newAgeKey(), newAgeKey()]);
    await remotes.push({ 'app/db.yaml': await key.encrypt(manifests(secret('db', 'hunter-1')), DATA) });
    const namespaces = [`${s.id}-one`, `${s.id}-two`];
    const management = await makeManagement(await startAudited(sandbox, 'tenants'));
    const controller = await startController(management.info.controllerAccess, {
      env: { SOPS_AGE_KEY: key.secret['age.agekey'] },
    });
    onTestFinished(() => controller.stop('SIGKILL'));
    const scenarios = namespaces.map((namespace) => new Scenario(management, namespace));
    for (const [index, tenant] of scenarios.entries()) {
      await management.createNamespace(tenant.namespace);
      await tenant.catalog(remotes);
      const labels = { 'outfitter.cluster.x-k8s.io/values': 'true' };
      await tenant.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'keys', labels },
        stringData: [key, other][index].secret,
      });
      await tenant.set({ resources: [APP], decryption: { secretRef: { name: 'keys' } } });
      // The first tenant's build of the same commit is still in the cache when the second asks.
      await (index === 0
        ? untilBuild(tenant, 'Built')
        : untilBuild(tenant, 'RenderFailed', 'no age key in Secret keys'));
    }
    expect(controller.logs()).not.toContain('hunter');
  });

  test('with no key, lint passes and diff --offline names the encrypted objects that changed', async () => {
    const key = await newAgeKey();
    const spec = {
      clusterSelector: { matchLabels: { a: 'b' } },
      strategy: 'Reconcile',
      resources: [APP],
      decryption: { secretRef: { name: 'keys' } },
    };
    const cluster = {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata: { name: 'east', labels: { a: 'b' } },
    };
    const files = {
      'sets/set.yaml': manifests(
        { apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: 'app' }, spec },
        cluster,
      ),
      'app/db.yaml': await key.encrypt(manifests(secret('db', 'hunter-1')), DATA),
      'app/other.yaml': await key.encrypt(manifests(secret('other', 'hunter-1')), DATA),
    };
    const cwd = folderOf({ ...files, 'app/db.yaml': await key.encrypt(manifests(secret('db', 'hunter-2')), DATA) });
    const run = (...args) => command([...args, '-f', 'sets', '--source=platform=.'], { cwd });
    const [lint, diff, shown] = await Promise.all([
      run('lint'),
      run('diff', '--offline', `--base=${folderOf(files)}`),
      run('render', '--show-secrets'),
    ]);
    expect(lint).toMatchObject({ code: 0 });
    expect(diff.stdout.match(/^update .*/gm) ?? diff).toEqual([expect.stringMatching(/Secret \S*db/)]);
    expect(shown).toMatchObject({ stdout: '', stderr: expect.stringContaining('Secret keys') });
  });
});

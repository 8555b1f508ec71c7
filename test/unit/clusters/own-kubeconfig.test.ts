import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { loadInCluster, loadKubeconfigs } from '../../../src/clusters/own-kubeconfig.js';

const folder = mkdtempSync(join(tmpdir(), 'outfitter-kubeconfig-'));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name: string, content: string | Buffer): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const cluster = { name: 'c', cluster: { server: 'https://api.invalid:6443/prefix/' } };
const kubeconfig = ({ user = { token: 'hunter2' }, ...rest }: any = {}): string =>
  JSON.stringify({
    clusters: [cluster],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'x',
    ...rest,
  });
const printing = (text: string) => ({
  exec: { command: process.execPath, args: ['-e', `console.log(${JSON.stringify(text)})`] },
});

async function authorizationIn(content: string | Buffer): Promise<string | undefined> {
  const config = await loadKubeconfigs([write('config', content)], undefined);
  expect(config.server).toBe('https://api.invalid:6443/prefix');
  return (await config.readCredentials()).authorization;
}

test.for([
  ['an inline token', kubeconfig()],
  ['white space around the token', kubeconfig({ user: { token: ' hunter2\n' } })],
  ['a token beside a user name', kubeconfig({ user: { token: 'hunter2', username: 'me' } })],
  ['a token file', kubeconfig({ user: { 'token-file': write('user-token', 'hunter2\n') } })],
  ['a plugin', kubeconfig({ user: printing('{"status":{"token":"hunter2"}}') })],
  ['UTF-16', Buffer.from(`\ufeff${kubeconfig()}`, 'utf16le')],
  ['no current context', kubeconfig({ 'current-context': undefined })],
  ['a context that names no user', kubeconfig({ contexts: [{ name: 'x', context: { cluster: 'c' } }] })],
  ['an invalid entry that is not used', kubeconfig({ clusters: [{ name: 'old', cluster: {} }, cluster] })],
] as const)('a kubeconfig with %s loads', async ([, content]) => {
  expect(await authorizationIn(content)).toBe('Bearer hunter2');
});

test.for([
  ['users:\n- user: {token: hunter2\n  x: [\n', 'cannot read the kubeconfig'],
  ['users:\n- user:\n    token: *hunter2\n', 'an alias or a tag is not valid (3:'],
  ['users:\n- user:\n    token: !hunter2 x\n', 'an alias or a tag is not valid'],
  [kubeconfig({ user: printing('hunter2') }), 'gave no valid JSON'],
  [kubeconfig({ user: { 'token-file': join(folder, 'absent') } }), 'ENOENT'],
  [kubeconfig({ clusters: [{ name: 'c', cluster: { server: 'http://hunter2@api.invalid' } }] }), 'an https address'],
])('a kubeconfig is refused without quoting it (%#)', async ([content, cause]) => {
  const error = await authorizationIn(content).catch((error) => error);
  expect(error.message).toContain(cause);
  expect(error.stack).not.toContain('hunter2');
});

test('of merged files, the first with a name or a current context wins', async () => {
  const first = write('first', kubeconfig({ clusters: [], 'current-context': '' }));
  const second = write('second', kubeconfig({ user: { token: 'other' } }));
  const config = await loadKubeconfigs([first, second], undefined);
  expect((await config.readCredentials()).authorization).toBe('Bearer hunter2');
});

test("each read of a service account's credentials sees its latest token and CA", async () => {
  const config = loadInCluster(new URL('https://api.invalid:8080'), folder);
  for (const version of ['old', 'new']) {
    write('token', `${version}\n`);
    write('ca.crt', version);
    const { tls, authorization } = await config.readCredentials();
    expect([String(tls.ca), tls.rejectUnauthorized, authorization]).toEqual([version, true, `Bearer ${version}`]);
  }
});

test('an empty file adds nothing to a list of kubeconfigs, and alone has no context', async () => {
  const empty = write('empty', '');
  expect((await loadKubeconfigs([empty, write('config', kubeconfig())], undefined)).server).toContain('api.invalid');
  await expect(loadKubeconfigs([empty], undefined)).rejects.toThrow('has no current context');
});

import { expect, test } from 'vitest';
import { parseKubeconfig } from '../../../src/clusters/kubeconfig.js';
import { Authority } from '../../../src/sandbox/access.js';
import { damaged, rsaKey } from '../../support/certificates.js';
import { base64 } from '../../support/scenario.js';

const authority = await Authority.create('test');
const [pair, other] = await Promise.all(['one', 'other'].map((name) => authority.clientCertificate(name)));

function parse({ user = {}, cluster = {}, ...rest }: any = {}) {
  const file = {
    clusters: [{ name: 'c', cluster: { server: 'https://api.example.com:6443/prefix/', ...cluster } }],
    users: [{ name: 'u', user: { token: 'hunter2', ...user } }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'x',
    ...rest,
  };
  return parseKubeconfig(Buffer.from(JSON.stringify(file)));
}

test('inline credentials are read', () => {
  const cluster = { 'certificate-authority-data': base64(authority.pair.cert), 'tls-server-name': 'inner' };
  const user = { 'client-certificate-data': base64(pair!.cert), 'client-key-data': base64(pair!.key), exec: null };
  expect(parse({ cluster, user, 'current-context': '' })).toEqual({
    route: {
      server: 'https://api.example.com:6443/prefix',
      ca: authority.pair.cert,
      serverName: 'inner',
      skipVerify: false,
    },
    certificate: pair,
    tls: expect.objectContaining({ servername: 'inner', rejectUnauthorized: true }),
    faults: expect.anything(),
    authorization: 'Bearer hunter2',
  });
});

test.for([
  [{ user: { exec: { command: 'hunter2' } } }, 'users[0].user.exec would run a command'],
  [{ user: { 'client-key': 'hunter2' } }, 'users[0].user.client-key would read'],
  [{ user: { 'client-certificate': 'hunter2' } }, 'users[0].user.client-certificate would read'],
  [{ user: { as: 'hunter2' } }, 'users[0].user.as is not supported'],
  [{ user: { token: 'hunter2\nx: y' } }, 'token holds a character'],
  [{ user: { token: undefined } }, 'no certificate and no token'],
  [
    { user: { 'client-certificate-data': base64(pair!.cert), 'client-key-data': base64(other!.key) } },
    'a PEM certificate and its key',
  ],
  [{ cluster: { 'proxy-url': 'http://hunter2@proxy.example.com' } }, 'proxy-url is not supported'],
  [{ cluster: { server: 'http://hunter2@api.example.com' } }, 'server must be an https URL'],
  [{ cluster: { 'certificate-authority-data': 'hunter2' } }, 'certificate-authority-data is not a PEM certificate'],
  [{ 'current-context': 'hunter2' }, 'current-context names none of the contexts'],
  [{ users: 'hunter2' }, 'the context names none of the users'],
  [{ padding: 'hunter2'.repeat(20_000) }, 'over the limit of 131072 bytes'],
])('a kubeconfig is refused without quoting it (%#)', ([change, cause]: any) => {
  expect(() => parse(change)).toThrow(cause);
  expect(() => parse(change)).not.toThrow('hunter2');
});

const root = authority.pair.cert;
const intermediate = (await Authority.create('cluster', authority)).pair.cert;

test.for([
  ['a root', root, undefined],
  ['an intermediate, and a comment', `# ours\n${intermediate}`, undefined],
  ['a certificate that is cut short', damaged(root, 'length'), 'holds a corrupt certificate'],
  ['a root with a changed key', damaged(root, 'key'), 'holds a corrupt certificate'],
  ['a root with a changed signature', damaged(root, 'signature'), 'holds a corrupt certificate'],
  ['a bundle', `${root}\n${damaged(intermediate, 'length')}`, 'holds a corrupt certificate (number 2 of 2)'],
])('the fault in a CA that is %s', ([, ca, fault]) => {
  const { faults } = parse({ cluster: { 'certificate-authority-data': base64(ca) } });
  expect(faults.inCa()).toBe(fault && `certificate-authority-data ${fault}`);
});

test('a key of another type is a fault, unless a token makes up for it', () => {
  const faultOf = (key, token?) =>
    parse({
      user: { 'client-certificate-data': base64(pair!.cert), 'client-key-data': base64(key), token },
    }).faults.inKey();
  const key = rsaKey();
  expect([faultOf(pair!.key), faultOf(key, 'hunter2'), faultOf(key)]).toEqual([
    undefined,
    undefined,
    'client-key-data is an RSA key, but client-certificate-data is for an EC key',
  ]);
});

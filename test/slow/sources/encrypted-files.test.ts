import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { Programs } from '../../../src/runtime/program.js';
import { buildDirectory } from '../../../src/sources/directory/build.js';
import { MemoryTree } from '../../../src/sources/remote/tree.js';
import { decrypt } from '../../../src/sources/sops/decryptor.js';
import { readEncryptedData } from '../../../src/sources/sops/encrypted-file.js';
import { PROGRAMS_PATH } from '../../support/programs.js';
import { HAS_SOPS, newAgeKey } from '../../support/sops.js';

const programs = new Programs({ PATH: PROGRAMS_PATH }, DEFAULT_LIMITS, new AbortController().signal);
const MAC = 'ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]';
const secret = (name) => `apiVersion: v1\nkind: Secret\nmetadata:\n    name: ${name}\nstringData:\n    a: hunter\n`;

test.for([
  ['a.yaml', `sops: {mac: "${MAC}", kms: [], pgp: null, age: [{}]}`, undefined],
  ['a.yaml', `sops: {mac: "${MAC}", age: [{}], kms: [{arn: a}]}`, 'AWS KMS (kms)'],
  ['a.yaml', `sops: {mac: "${MAC}", key_groups: [{age: [{}]}, {gcp_kms: [{}]}]}`, 'Google Cloud KMS (gcp_kms)'],
  ['a.yaml', `sops: {mac: "${MAC}", newer_service: [{}]}`, 'a kind of key that is not known'],
  ['a.json', `{"sops": {"mac": "${MAC}"}, "SOPS": {"azure_kv": [{}]}}`, 'Azure Key Vault (azure_kv)'],
  ['a.env', `sops_mac=${MAC}\nsops_key_groups__list_0__map_pgp__list_0__map_fp=a\n`, 'PGP (pgp)'],
  ['a.ini', `[sops]\nmac = ${MAC}\n[sops]\nhc_vault__list_0__map_enc: a\n`, 'HashiCorp Vault (hc_vault)'],
  ['key', `{"data": "${MAC}", "sops": {"mac": "${MAC}", "kms": [{}]}}`, 'AWS KMS (kms)'],
] as const)('%s with %s names the key %s', ([path, text, otherKey]) => {
  expect(readEncryptedData(path, text, DEFAULT_LIMITS)).toMatchObject({ otherKey });
});

describe.skipIf(!HAS_SOPS)('the real sops', async () => {
  const key = HAS_SOPS ? await newAgeKey() : undefined!;
  const decryption: any = { state: 'Ready', secretName: 'keys', identities: key?.secret['age.agekey'] };
  const only = '^stringData$';
  const build = (content) =>
    buildDirectory(
      { programs, limits: DEFAULT_LIMITS, decryption },
      new MemoryTree(new Map([['a.yaml', Buffer.from(content)]])),
      {},
    );

  test.for([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['a byte order mark', (text) => `\ufeff${text}`],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['a marker and no last newline', (text) => `---\n${text.trimEnd()}`],
  ] as const)('opens a manifest that was saved with %s', async ([, save]) => {
    expect(await build(save(await key.encrypt(secret('a'), { only })))).toEqual([
      { path: 'a.yaml', text: secret('a'), isSecret: true },
    ]);
  });

  test('opens files that were joined, and leaves their plain documents', async () => {
    const parts = [
      await key.encrypt(`${secret('a')}---\n${secret('b')}`, { only }),
      secret('c'),
      await key.encrypt(secret('d'), { only }),
    ];
    const [{ text }]: any = await build(parts.join('---\n'));
    expect([text.match(/(?<=name: )\w/g), text.match(/hunter/g).length]).toEqual([['a', 'b', 'c', 'd'], 4]);
  });

  test('is not given a manifest whose kind is encrypted', async () => {
    expect(await build(await key.encrypt(secret('a')))).toMatchObject({
      message: expect.stringContaining('--encrypted-regex'),
    });
  });

  describe.for(['', '\n', '\n\n'])("a file inside a Secret's base64, after %j,", (before) => {
    const embedding = async () => {
      const encoded = btoa(before + (await key.encrypt('a: hunter\n'))).replace(/.{1,12}/g, '\n    $&');
      return `${secret('a')}---\napiVersion: v1\nkind: Secret\nmetadata: {name: b}\ndata:\n  values.yaml: |${encoded}\n`;
    };
    const buildWith = async (decryption, spec) =>
      buildDirectory(
        { programs, limits: DEFAULT_LIMITS, decryption },
        new MemoryTree(new Map([['a.yaml', Buffer.from(await embedding())]])),
        spec,
      );

    test.for([{}, { namespace: 'built-by-kustomize' }])('is refused in the entry %j', async (spec) => {
      expect(await buildWith(decryption, spec)).toMatchObject({
        message: expect.stringMatching(/values.yaml in Secret b is encrypted with SOPS .* secretGenerator/),
      });
    });

    test('stays as it is for a set with no decryption', async () => {
      expect(await buildWith({ state: 'Off' }, {})).toMatchObject([{ path: 'a.yaml' }]);
    });
  });

  test.for([
    ['a.env', 'a=hunter\n'],
    ['a.ini', '[db]\na = hunter\n'],
    ['a.json', '{\n\t"a": "hunter"\n}'],
    ['a.pem', '-----BEGIN\nhunter\n'],
  ])("opens a generator's %s", async ([name, text]) => {
    const file = readEncryptedData(name, await key.encrypt(text, { name }), DEFAULT_LIMITS)!;
    expect(String(await decrypt(programs, DEFAULT_LIMITS, decryption, file)).trim()).toBe(text.trim());
  });
});

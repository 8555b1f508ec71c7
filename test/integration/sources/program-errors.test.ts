// What the real kustomize and Git print does not reach a message.
import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { SHOW_SECRETS } from '../../../src/manifests/redact.js';
import { Programs } from '../../../src/runtime/program.js';
import { buildDirectory } from '../../../src/sources/directory/build.js';
import { fetchCommit } from '../../../src/sources/remote/git.js';
import { DiskTree } from '../../../src/sources/remote/tree.js';
import { folderOf } from '../../support/command.js';
import { KUSTOMIZE, PROGRAMS_PATH } from '../../support/programs.js';
import { startStandIn } from '../../support/stand-in-server.js';

const programs = new Programs({ PATH: PROGRAMS_PATH }, DEFAULT_LIMITS, new AbortController().signal);
const options = { programs, limits: DEFAULT_LIMITS };

const secret = (name = 'db', rest = 'stringData: {password: hunter2}') =>
  `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\n${rest}\n`;
const generator = (fields) => ({ secretGenerator: [{ name: 'a', ...fields }] });
const patch = (text, target?) => ({ patches: [{ patch: text, target }] });
const SECRETS = { kind: 'Secret' };
const IN_BASE = 'base/kustomization.yaml';

/** Builds an overlay whose base has a Secret and these fields. */
function build(fields, files = {}, showSecrets = false): Promise<any> {
  const root = folderOf({
    'app/kustomization.yaml': 'resources: [../base]',
    [IN_BASE]: JSON.stringify({ resources: ['secret.yaml'], ...fields }),
    'base/secret.yaml': secret(),
    ...files,
  });
  return buildDirectory({ ...options, showSecrets }, new DiskTree(root), { path: 'app' });
}

describe.skipIf(!KUSTOMIZE)("kustomize's error", () => {
  test.for([
    [generator({ literals: ['a=hunter2', 'hunter3'] }), {}, IN_BASE, 'invalid literal source: expected key=value'],
    [generator({ literals: ['hunter2=', 'hunter2=='] }), {}, IN_BASE, 'illegally repeats the key'],
    [generator({ hunter2: '' }), {}, IN_BASE, 'invalid Kustomization: unknown field'],
    [
      generator({ literals: [{ a: 'hunter2' }] }),
      {},
      IN_BASE,
      'invalid Kustomization: cannot unmarshal object into Go struct field SecretArgs.secretGenerator.GeneratorArgs.KvPairSources.literals',
    ],
    [
      patch('stringData:\n  password: hunter2\n x: ['),
      {},
      IN_BASE,
      'trouble configuring builtin PatchTransformer: unable to parse SM or JSON patch',
    ],
    [
      { patches: [{ path: 'patch.yaml' }] },
      { 'base/patch.yaml': 'stringData: {password: hunter2}' },
      'base/patch.yaml',
      'trouble configuring builtin PatchTransformer: unable to parse SM or JSON patch',
    ],
    [patch('- {op: add, path: /a, value: hunter2}'), {}, IN_BASE, 'must specify a target for JSON patch'],
    [
      patch('- {op: add, path: /a/b, value: hunter2}', SECRETS),
      {},
      IN_BASE,
      'add operation does not apply: doc is missing path',
    ],
    [
      patch(secret('db', 'stringData: [hunter2]')),
      {},
      IN_BASE,
      'wrong node kind: expected MappingNode but got SequenceNode',
    ],
    [patch(secret('db', 'stringData: {$patch: hunter2}')), {}, IN_BASE, 'unknown patch strategy'],
    [patch(secret('other')), {}, IN_BASE, 'no resource matches strategic merge patch "Secret.v1.[noGrp]/other.[noNs]"'],
    [
      { resources: ['secret.yaml', 'copy.yaml'] },
      { 'base/copy.yaml': secret() },
      'base/copy.yaml',
      'may not add resource with an already registered id: Secret.v1.[noGrp]/db.[noNs]',
    ],
    [
      { namespace: 'a', resources: ['secret.yaml', 'copy.yaml'] },
      { 'base/copy.yaml': secret('db, namespace: b') },
      IN_BASE,
      'namespace transformation produces ID conflict',
    ],
    [
      {
        replacements: [
          {
            source: { ...SECRETS, fieldPath: 'stringData.password', options: { delimiter: ':', index: 3 } },
            targets: [{ select: SECRETS, fieldPaths: ['type'] }],
          },
        ],
      },
      {},
      IN_BASE,
      'options.index 3 is out of bounds',
    ],
    [
      { openapi: { version: 'hunter2' } },
      {},
      'app/kustomization.yaml',
      'it failed for a cause that Outfitter does not know',
    ],
  ] as const)('for %j has the file and the cause alone', async ([fields, files, file, cause]) => {
    const { message, origin } = await build(fields, files);
    expect(message).toBe(`${file}: kustomize: ${cause}${SHOW_SECRETS}`);
    expect(origin.file).toBe(file);
  });

  test('is whole with --show-secrets', async () => {
    const { message } = await build(generator({ literals: ['hunter2'] }), {}, true);
    expect(message).toContain('invalid literal source hunter2, expected key=value');
  });
});

test("Git's error has none of what the server has sent", async () => {
  const server = await startStandIn((_request, response) =>
    response.writeHead(500, { 'content-type': 'text/plain' }).end('bad login HUNTER2'),
  );
  const url = `${server.url}/catalog.git`;
  const fetch = (showSecrets): Promise<any> => fetchCommit({ ...options, showSecrets }, { url }, {}, () => () => true);
  expect((await fetch(false)).message).toBe(
    `${url} cannot be fetched: unable to access: The requested URL returned error: 500`,
  );
  expect((await fetch(true)).message).toContain('bad login HUNTER2');
});

// Flux's variables, beside the real `flux build kustomization`. A dry run needs no cluster.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { extractManifests } from '../../../src/manifests/manifests.js';
import { variableNamesIn } from '../../../src/manifests/variables/expressions.js';
import { readYaml } from '../../../src/manifests/yaml/reader.js';
import { folderOf } from '../../support/command.js';
import { CORPUS } from '../../support/paths.js';
import { FLUX } from '../../support/programs.js';
import { seeded, seeds } from '../../support/random.js';
import { holding, MALFORMED, renderWith, SUBSTITUTIONS, VARIABLES } from '../../support/variables.js';

const read = (text): any[] =>
  readYaml(text, DEFAULT_LIMITS)
    .flatMap(extractManifests)
    .map(({ object }) => object);

/** What Flux makes of the spec, or its error. */
function flux(spec, substitute: object = VARIABLES) {
  const folder = folderOf({
    'apps/thing.yaml': JSON.stringify(holding(spec)),
    'flux.yaml': JSON.stringify({
      apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
      kind: 'Kustomization',
      metadata: { name: 'apps', namespace: 'flux-system' },
      spec: { postBuild: { substitute } },
    }),
  });
  const args = 'build kustomization apps --path apps --kustomization-file flux.yaml --dry-run --strict-substitute';
  const { status, stdout, stderr } = spawnSync(FLUX!, args.split(' '), {
    cwd: folder,
    env: { HOME: folder },
    encoding: 'utf8',
  });
  return status === 0 ? read(stdout)[0].spec : stderr;
}

describe.skipIf(!FLUX)('beside Flux (skipped without flux)', () => {
  test("the unit tests' table", () => {
    expect(flux(SUBSTITUTIONS.map(([text]) => text))).toEqual(SUBSTITUTIONS.map(([, value]) => value));
  });

  test.for([...MALFORMED, '${unset}', '${n:=${unset}}'])('both refuse %s', (text) => {
    expect(flux(text)).toContain('variable substitution failed');
    expect(renderWith(holding(text)).reason).toBe('RenderFailed');
  });

  test('seeded strings', () => {
    const pieces = [
      '${n}',
      '${yes}',
      '${empty}',
      '${word:1}',
      '${unset:=1}',
      '${path#*.}',
      '$$',
      ...' 0a.:#,-?@\t\né"\'[{'.split(''),
    ];
    const texts = seeds(2000).map((seed) => {
      const { below, pick } = seeded(seed);
      const parts = Array.from({ length: 1 + below(4) }, () => pick(pieces));
      // After an empty value, Flux would take the next character for YAML's syntax.
      // Nor can it read back a tab in a text of several lines.
      return parts
        .filter((part) => part !== '\t' || !parts.includes('\n'))
        .join('')
        .replace(/\$\{empty\}(?=[^])|(?<=[-?:])\$\{empty\}/g, '${n}');
    });
    const theirs = flux(texts);
    expect(theirs).toHaveLength(texts.length);
    // Unlike JSON, this has no needless quotes, in which a text such as 03 would stay as it is.
    const written = stringify(holding(texts), { version: '1.1', blockQuote: false, lineWidth: 0 });
    expect(renderWith(written).spec.map((value, at) => [texts[at], value])).toEqual(
      theirs.map((value, at) => [texts[at], value]),
    );
  });

  test.skipIf(!CORPUS)('real objects with variables or dollar signs (needs OUTFITTER_CORPUS)', () => {
    const folder = join(CORPUS!, 'corpus/manifests');
    const objects = readdirSync(folder)
      .flatMap((file) => readYaml(readFileSync(join(folder, file), 'utf8'), DEFAULT_LIMITS))
      .map(({ value }) => value)
      .filter((value) => /\$[${]/.test(JSON.stringify(value, (_key, item) => (typeof item === 'bigint' ? 0 : item))));
    expect(objects).not.toEqual([]);
    for (const object of objects) {
      const substitute = Object.fromEntries(
        variableNamesIn(JSON.stringify(object)).map((name, at) => [name, at % 2 ? '2' : 'text']),
      );
      const [ours, theirs] = [renderWith(holding(object), substitute), flux(object, { ...substitute, any: '' })];
      expect(ours.spec ?? ours.reason).toEqual(typeof theirs === 'string' ? 'RenderFailed' : theirs);
    }
  });
});

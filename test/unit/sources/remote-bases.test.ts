import { expect, test } from 'vitest';
import { packFolder } from '../../../src/charts/fetch/folder-archive.js';
import { hasVersion } from '../../../src/charts/release/helm-storage.js';
import { sha256 } from '../../../src/lib/json.js';
import { parseRemoteBase } from '../../../src/sources/directory/remote-bases.js';

test.for([
  ['https://example.com/a/b//c/d?ref=v1', 'https://example.com/a/b', 'c/d'],
  ['https://example.com/a/b/c?timeout=90&ref=v1', 'https://example.com/a/b', 'c'],
  ['https://example.com/a/b/c.git/d?version=v1', 'https://example.com/a/b/c.git', 'd'],
  ['git::https://example.com/a/b?ref=v1', 'https://example.com/a/b', ''],
  ['github.com/a/b/c?ref=v1', 'https://github.com/a/b', 'c'],
  ['git@example.com:a/b.git//c?ref=v1', 'git@example.com:a/b.git', 'c'],
  ['ssh://git@example.com:22/a/b/c?ref=v1', 'ssh://git@example.com:22/a/b', 'c'],
  ['https://example.com/a/b/_git/c/d?ref=v1', 'https://example.com/a/b/_git/c', 'd'],
])('the base %s is in %s', ([reference, url, path]) => {
  expect(parseRemoteBase(reference)).toEqual({ url, path, ref: 'v1' });
});

test.for([
  'https://example.com/a/b//c',
  'https://example.com/releases/install.yaml',
  'file:///etc/a?ref=v1',
  'https://me:hunter@example.com/a/b?ref=v1',
  'https://example.com/a/b?ref=--upload-pack=hunter',
])('the base %s is refused', (reference) => {
  expect(() => parseRemoteBase(reference)).toThrow(/^(?!.*hunter).*(\?ref=|Outfitter takes)/);
});

test("the archive of a chart's folder never changes, or an upgrade of Outfitter would generate its values anew", () => {
  const files = [
    { path: 'Chart.yaml', text: 'name: app' },
    { path: 'large', text: '\xff'.repeat(300_000) },
  ];
  expect(sha256(packFolder(files))).toBe('e6ed309cc17c3a2f5bb45786ab6b9bcd142d90b6fbf7d284ba216c89faeca20e');
});

test.for([
  ['6.5.0+0123456789ab', '6.5.0', true],
  ['v6.5.0', '6.5.0', true],
  ['6.5.0+up1', '6.5.0', false],
  ['6.4.0+0123456789ab', '6.5.0', false],
] as const)(
  'a release that is stored as %s has the version %s, and so needs no upgrade hooks: %s',
  ([version, wanted, has]) => {
    expect(hasVersion({ version, revision: 1, objects: [] }, wanted)).toBe(has);
  },
);

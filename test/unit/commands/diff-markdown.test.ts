import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diffMarkdown, MAX_BYTES } from '../../../src/commands/diff/markdown.js';

const setOf = (name, changes, text = 'east'): any => ({
  namespace: 'fleet',
  name,
  groups: [{ clusters: [text], changes }],
  unchanged: [],
  notes: [{ cluster: text, note: text }],
  problems: [{ reason: 'RenderFailed', message: text, clusters: [text], sets: [name] }],
  unreachable: [],
  pace: text,
  holds: [{ action: 'Prune', message: text }],
});

/** The lines outside fenced blocks, by CommonMark's rules. */
function markupOf(markdown: string): string[] {
  let fence = 0;
  const outside = markdown.split(/\r\n|\r|\n/).filter((line) => {
    const [, ticks = '', rest = ''] = /^ {0,3}(`{3,})(.*)$/.exec(line) ?? [];
    if (fence === 0) return (fence = ticks.length) === 0;
    if (ticks.length >= fence && rest.trim() === '') fence = 0;
    return false;
  });
  expect(fence).toBe(0);
  return outside;
}

test('whatever text the files have, none of it is outside a code block', () => {
  const pieces = ['```', '`', '`'.repeat(300), '\n', '\r', ' ', '|', '</details>', '<img src=x>', '@team', '~~~', '#1'];
  const texts = fc.array(fc.constantFrom(...pieces), { minLength: 1 }).map((some) => `EVIL${some.join('')}\nEVIL`);
  const property = fc.property(texts, fc.boolean(), (text, summary) => {
    const change = { action: 'delete', object: text, note: text, fields: [{ path: text, lines: [`+ ${text}`] }] };
    const markdown = diffMarkdown([setOf('web', [change], text)], { offline: true, summary, notes: [text] });
    expect(markupOf(markdown).join('\n')).not.toMatch(/EVIL|@team|<img/);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test.for([
  [1, 1, 1000],
  [7, 20, 30],
  [300, 5, 2],
])('%i sets of %i objects with %i lines fit a comment, and a deletion is named first', ([sets, objects, lines]) => {
  const fields = [{ path: '', lines: Array(lines).fill(`+ ${'語'.repeat(40)}`) }];
  const changes = Array.from({ length: objects }, (_, index) => ({
    action: 'create',
    object: `Thing ${index}`,
    fields,
  }));
  const quiet = { problems: [], holds: [] };
  const all = Array.from({ length: sets }, (_, index) => ({ ...setOf(`set-${index}`, changes), ...quiet }));
  const last = { ...setOf('zone', [{ action: 'delete', object: 'DaemonSet cni' }]), ...quiet };
  const markdown = diffMarkdown([...all, last], { offline: false, summary: false, notes: [] });
  expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(MAX_BYTES);
  expect(markdown.split('<details>')[0]).toContain('delete DaemonSet cni');
  expect(markupOf(markdown).at(-1)).toContain('shortened');
});

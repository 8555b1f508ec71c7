import { expect, test } from 'vitest';
import { formatNotice } from '../../../src/notify/formats.js';

const MARKUP = '<!channel> <https://example.com|a> *b* [c](https://example.com) <at>d</at> @here';
const notice = (text, more = {}): any => ({
  id: '1',
  event: 'Failed',
  namespace: 'fleet',
  set: 'cni',
  message: text,
  clusters: [text],
  commands: [{ purpose: 'See', command: 'outfitter status cni' }],
  ...more,
});

/** The `type` of each element whose `text` has this. */
function typesWith(text, element): string[] {
  if (typeof element !== 'object') return [];
  const own = typeof element.text === 'string' && element.text.includes(text) ? [element.type ?? 'markup'] : [];
  return [...own, ...Object.values(element).flatMap((inner) => typesWith(text, inner))];
}

test.for([
  ['Slack', ['text']],
  ['Teams', ['TextRun', 'TextRun']],
] as const)('markup in a name or a message stays text for %s', ([format, types]) => {
  expect(typesWith(MARKUP, JSON.parse(formatNotice(format, notice(MARKUP))))).toEqual(types);
});

test('the largest message is within the limits of Slack and Teams', () => {
  const name = 'n'.repeat(253);
  const commands = Array.from({ length: 30 }, () => ({
    purpose: 'See',
    command: `outfitter rollout diff ${name} -n ${name}`,
  }));
  const largest = notice('\u0001'.repeat(9000), { set: name, clusters: Array(1000).fill(name), commands });
  const [header] = JSON.parse(formatNotice('Slack', largest)).blocks;
  expect(header.text.text).toHaveLength(150);
  expect(Buffer.byteLength(formatNotice('Teams', largest))).toBeLessThan(28_000);
});

import { expect, test } from 'vitest';
import { classifyFields } from '../../../src/sync/gates/logins.js';

const secret = (data, labels = {}) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { labels }, data });
const settings = (text) => ({ apiVersion: 'v1', kind: 'ConfigMap', data: { conf: text } });
const agent = (checksum, image) => ({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  spec: { template: { metadata: { annotations: { checksum } }, spec: { containers: [{ image }] } } },
});
const placed = (object, generated?) => ({ ...object, body: JSON.stringify(object), generated });

test.for([
  ["a Secret's value", secret({ key: 'YQ==' }), secret({ key: 'Yg==' }), ['secret']],
  ['a new key of a Secret', secret({ key: 'YQ==' }), secret({ key: 'YQ==', other: 'Yg==' }), ['secret']],
  ["a Secret's label", secret({}, { a: '1' }), secret({}, { a: '2' }), ['other']],
  ['a password in a file', settings('root:old'), settings('root:corrected'), ['secret']],
  ['another line of that file', settings('root:corrected 1'), settings('root:corrected 2'), ['other']],
  ['a checksum', agent('1', 'a:1'), agent('2', 'a:1'), ['restart']],
  ['a checksum and an image', agent('1', 'a:1'), agent('2', 'a:2'), ['restart', 'other']],
] as const)('a change of %s', ([, before, after, wanted]) => {
  expect(classifyFields(placed(before), placed(after), ['root', 'corrected', ''])).toEqual(wanted);
});

test('a value that a chart generates is no change', () => {
  expect(classifyFields(placed(settings('1')), placed(settings('2'), ['/data/conf']), [])).toEqual([]);
});

import { expect, test } from 'vitest';
import { withEarlierValues } from '../../../src/charts/release/earlier-values.js';
import { chartFile } from '../../../src/manifests/job.js';

/** `documents` gives the texts of one run of Helm from the value that it generates. */
const output = (documents, first, second) => ({
  files: documents(first).map((text) => chartFile('app', text)),
  again: documents(second).map((text) => chartFile('app', text)),
});
const secret = (name, data) => `kind: Secret\nmetadata:\n  name: ${name}\ndata:\n${data}\n`;
const block = (value) => `  cert: |\n${[...value].map((letter) => `    ${letter}\n`).join('')}  other: x`;

test.for([
  ['a plain value', (value) => [secret('a', `  key: ${value}`)], undefined],
  ['a block of another length', (value) => [secret('a', block(value))], undefined],
  ['an item of a list', (value) => [secret('a', `  list: [fixed, "${value}"]`)], undefined],
  ['a random name', (value) => [secret(`a-${value}`, '  key: fixed')], undefined],
  [
    'a document that has moved and gained a field',
    (value) => [secret('a', `  key: ${value}`)],
    (value) => [secret('b', '  key: fixed'), secret('a', `  found: yes # as printed\n  key: ${value}`)],
  ],
])('a retry has the earlier value of %s', ([, earlier, now = earlier]: any) => {
  const { files } = withEarlierValues(output(now, 'newer', 'other'), output(earlier, 'old', 'two'));
  expect(files).toEqual(now('old').map((text) => chartFile('app', text)));
});

test('a retry takes no value from another object, and none that was not generated', () => {
  const earlier = output((value) => [secret('a', `  key: ${value}`), secret('b', '  key: none')], 'old', 'two');
  const now = output((value) => [secret('b', `  key: ${value}`)], 'newer', 'other');
  expect(withEarlierValues(now, earlier).files).toEqual(now.files);
});

import { expect, test } from 'vitest';
import { describeEmptyInputs, findEmptyInputs } from '../../../src/sources/data/empty-inputs.js';
import { ENTRY, placed } from '../../support/plan.js';

const SWITCHED_OFF = '{{#if values.enabled}}\nkind: Secret\n{{/if}}';
const files = (template, ...texts) => ({ entry: ENTRY, files: texts.map((text) => ({ text, template })) });
const emptyOf = (spec, sources, valuesFrom, rendered = {}) =>
  describeEmptyInputs(
    findEmptyInputs({ spec, pickedFiles: [] }, sources, valuesFrom, {
      entries: [],
      objects: [],
      releases: [],
      ...rendered,
    }),
  );

test.for([
  ['with no keys is empty', files(false), true],
  ['with only blank keys is empty', files(false, '', ' \n'), true],
  ['with text that holds no object is empty', files(false, 'kind: List\nitems: []'), true],
  [
    'is empty whatever another one renders',
    files(false),
    true,
    { objects: [placed('a', { entry: { ...ENTRY, kind: 'Secret' } })] },
  ],
  ['with one object left is not empty', files(false, '', 'kind: Secret'), false, { objects: [placed('a')] }],
  ['with a blank template is empty', files(true, '\n\t\n'), true],
  ['with a template of comments and separators is empty', files(true, '---\n  # {{#if a}}\n...\n'), true],
  ['with such a template from Windows is empty', files(true, '\ufeff---\r\n# nothing\r\n'), true],
  ['with a template that is switched off is not empty', files(true, '', `# note\n${SWITCHED_OFF}`), false],
  ['with a chart that renders nothing is not empty', files(false), false, { releases: [{ entry: ENTRY }] }],
  ['with an add-on that is switched off is not empty', { entry: ENTRY, versions: [files(true, SWITCHED_OFF)] }, false],
])('a source %s', ([, source, isEmpty, rendered]: any) => {
  expect(emptyOf({}, [source], [], rendered)).toEqual(isEmpty ? ['ConfigMap cni'] : []);
});

test('a source with a template of one commented separator is empty', () => {
  expect(emptyOf({}, [files(true, '--- # generated, do not edit\n')], [])).toEqual(['ConfigMap cni']);
});

test.for([
  ['with no keys are empty', {}, true],
  ['with no keys under `as` are empty', { cloud: {} }, true],
  ['that are all blank are empty', { a: '', b: ' \n' }, true],
  ['with one key left are not empty', { a: '', b: 'x' }, false],
  ['that say false are not empty', { cloud: { enabled: 'false' } }, false],
])('values %s', ([, values, isEmpty]: any) => {
  const valuesFrom = ['full', 'second'].map((name) => ({ kind: 'Secret', name }));
  expect(emptyOf({ valuesFrom }, [], [{ values: { a: 'x' } }, { values }])).toEqual(
    isEmpty ? ['valuesFrom Secret second'] : [],
  );
});

import { expect, test } from 'vitest';
import { shorten } from '../../../src/lib/text.js';
import { hideValues, safeRefusal, SHOW_SECRETS } from '../../../src/manifests/redact.js';
import { HEAD, render } from '../../support/render.js';
import { base64 } from '../../support/scenario.js';

const TOKEN = 'Zq7rT2mVx9Lp4KwB';

test.for([
  ['cut short', shorten(`bad ${TOKEN}`, 15), TOKEN, 'bad [hidden]'],
  ['decoded', `bad ${TOKEN}`, base64(TOKEN), 'bad [hidden]'],
  ['only alike', 'bad Zq7r and more...', TOKEN, 'bad Zq7r and more...'],
])('a search for a value: %s', ([, text, secret, shown]) => {
  expect(hideValues(text, [secret])).toBe(shown);
});

const DENIED = 'admission webhook "guard.example.com" denied the request: ';

test.for([
  ['the start', { a: TOKEN }, 'token Zq7rT is weak', 'token [hidden] is weak'],
  ['the start, marked as cut', { a: TOKEN }, 'token Zq… is weak', 'token [hidden] is weak'],
  ['the end', { a: TOKEN }, 'token ****4KwB is weak', 'token [hidden] is weak'],
  ['another case', { a: TOKEN }, `token ${TOKEN.toLowerCase()} is weak`, 'token [hidden] is weak'],
  ['an unclosed quote', { a: TOKEN }, 'token "Zq', 'token [hidden]'],
  ['a part of a URL', { a: 'https://bob:pw4@example.com/x' }, 'password pw4 is weak', 'password [hidden] is weak'],
  ['URL escapes', { a: 'p@s:w/r' }, 'token p%40s%3Aw%2Fr is weak', 'token [hidden] is weak'],
  ['HTML escapes', { a: 'ab<cd' }, 'token ab\\u003ccd is weak', 'token [hidden] is weak'],
  ['a short value', { a: 'x7', b: 0 }, 'spec.list[0]: x7 is weak', 'spec.list[0]: [hidden] is weak'],
  ['a key that is a token', { [TOKEN]: 'a' }, `spec[${TOKEN}]: no`, 'spec[[hidden]]: no'],
  [
    'ordinary words',
    { podCIDRs: 'it must be set' },
    'spec.podCIDRs must not be empty',
    'spec.podCIDRs must not be empty',
  ],
])("a webhook's refusal of a sensitive object: %s", ([, spec, said, shown]: any) => {
  const object = { apiVersion: 'v1', kind: 'Thing', name: 'thing', sensitive: true, body: JSON.stringify({ spec }) };
  expect(safeRefusal(DENIED + said, object)).toBe(DENIED + shown);
});

const values = { encoded: base64(TOKEN), map: `${TOKEN}: 1`, broken: `a: [${TOKEN}` };
const SECRET = HEAD.replace('Thing', 'Secret');

test.for([
  [`${HEAD}a: {{required values.none (b64dec values.encoded)}}`, `line 4: [hidden]${SHOW_SECRETS}`],
  [`${HEAD}a: {{required values.none "give one"}}`, 'line 4: give one'],
  [`${HEAD}a: {{required values.none}}`, 'line 4: values.none is required'],
  [`${HEAD}a: {{fromYaml values.broken}}`, 'line 4: invalid YAML'],
  [`${HEAD}a: {{lookup values (b64dec values.encoded)}}`, 'the result of (lookup values ...) is missing'],
  [`${HEAD}a: {{semver (b64dec values.encoded) values.broken}}`, 'semver takes a version'],
  [`${SECRET}stringData: {{toYaml (fromYaml values.map)}}`, 'stringData.[hidden] must be a string'],
  [`${SECRET}stringData: {pin: 1}`, 'stringData.pin must be a string'],
])("a template's error shows nothing that was made from a secret: %s", ([text, cause]) => {
  const { message } = render(text, { values, secretValues: true });
  expect(message).toContain(cause);
  expect(message).not.toContain(TOKEN);
});

test('without secret values, a message that a template works out is shown', () => {
  expect(render(`${HEAD}a: {{required values.none (b64dec values.encoded)}}`, { values }).message).toContain(TOKEN);
});

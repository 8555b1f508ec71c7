import { expect, test } from 'vitest';
import { checkBasesUnmoved, nextPins } from '../../../src/api/base-pins.js';
import { answeredAt, checkNotOlder, newestMarks, nextMarks } from '../../../src/api/source-marks.js';
import { pathsMissingFrom } from '../../../src/charts/release/render-choice.js';

const mark = (content, fetchedAt?, more = {}) => ({ entry: 'HelmChart app', asked: 'x', content, fetchedAt, ...more });
const IN_USE = mark('b', 20, { version: '1.2.0' });

test.for([
  ['the same content, however old', mark('b', 0), 'follows'],
  ['a later copy', mark('c', 30), 'follows'],
  ['earlier content that the source has sent again', mark('a', 30), 'follows'],
  ['what has just been downloaded', mark('c'), 'follows'],
  ['an earlier copy', mark('a', 10), 'refetches'],
  ['a copy with no time', mark('a', 0), 'refetches'],
  ['an earlier copy of something else that the entry now asks for', mark('a', 10, { asked: 'y' }), 'follows'],
  ['an earlier copy of another entry', mark('a', 10, { entry: 'HelmChart other' }), 'follows'],
  ['a lower version that the source has just sent', mark('a', 30, { version: '1.1.9' }), 'stays'],
  ['a prerelease of the version in use', mark('a', 30, { version: 'v1.2.0-rc.1' }), 'stays'],
  ['the version in use, published again', mark('c', 30, { version: '1.2.0' }), 'follows'],
  ['a version that is higher by number and not by text', mark('c', 30, { version: '1.10.0' }), 'follows'],
])('what a cluster does with %s', ([, read, expected]: any) => {
  const hold = checkNotOlder([read], [IN_USE]);
  expect(hold ? (hold.refetchAfter === 20 ? 'refetches' : 'stays') : 'follows').toBe(expected);
});

test.for([
  ['content that has not changed keeps its mark', mark('b', 30), IN_USE],
  ['a download has the time of its use', mark('c'), mark('c', 99)],
  ['a copy with no time is newer than others with none', mark('c', 0, { asked: 'y' }), mark('c', 1, { asked: 'y' })],
])('%s', ([, read, expected]: any) => {
  expect(nextMarks([read], [IN_USE], 99)).toEqual([expected]);
});

/** Each pin is three letters: the revision, the base and its commit. */
const pinned = (...pins) => ({ bases: pins.map(([revision, base, commit]) => ({ revision, base, commit })) });

test.for([
  ["a later commit's bases replace it", mark('b', 30, pinned('2bx')), 30],
  ["an old copy's bases do not", mark('b', 10, pinned('0bx')), 20],
  ['the same bases do not', mark('b', 30, pinned('1bx')), 20],
])('a mark of unchanged content: %s', ([, read, fetchedAt]: any) => {
  expect(nextMarks([read], [mark('b', 20, pinned('1bx'))], 99)).toMatchObject([{ fetchedAt }]);
});

test.for([
  ['the same commit of the base', '1bx', undefined],
  ['another commit of the base', '1by', 'WaitingForSource'],
  ['another commit of the base, for another revision', '2by', undefined],
  ['another base', '1cy', undefined],
])('what a cluster does with a build from %s', ([, pin, reason]) => {
  expect(checkBasesUnmoved([mark('c', 30, pinned(pin))], [pinned('1bx')])?.reason).toBe(reason);
});

test.for([
  ['a first build', [], ['1bx'], [], ['1bx']],
  ['a lost build', ['1bx'], [undefined], [], ['1bx']],
  ['a new commit', ['1bx'], ['2by'], ['2by'], ['2by']],
  ['a new commit, while another part has no build', ['1bx'], ['2by', undefined], [], ['2by']],
  ['an old copy of the build', ['2by'], ['1bx'], ['2by', undefined], ['1bx', '2by']],
  ['a build that missed the pin', ['1bx'], ['1by'], [], ['1bx']],
  ['a lost status, where all clusters agree', ['1by'], ['1by'], ['1bx', '1bx'], ['1bx']],
  ['a lost status, where a cluster has not reported', [], ['1by'], ['1bx', undefined], ['1by']],
  ["one cluster's forged mark", ['1bx'], ['1bx'], ['1bz', '1bx'], ['1bx']],
])("a set's pins after %s", ([, before, builds, clusters, expected]: any) => {
  const each = (pins) => pins.map((pin) => pin && pinned(pin));
  expect(nextPins(pinned(...before), each(builds), each(clusters))).toEqual(pinned(...expected).bases);
});

test('of several marks for one thing, the newest counts', () => {
  const other = mark('z', 5, { entry: 'Directory app' });
  expect(newestMarks([mark('a', 10), other, IN_USE])).toEqual([IN_USE, other]);
});

test('an answer is later than what it settles, also after the clock was set back', () => {
  expect([answeredAt(50, 20, undefined), answeredAt(5, 20, 30)]).toEqual([50, 31]);
});

test.for([
  ['none were given', {}, undefined, []],
  ['the set gives others for the same keys', { a: 2, b: { c: [] } }, { a: 1, b: { c: [1] } }, []],
  ['the set gives a part', { b: { c: 1 } }, { a: false, b: { c: 1, d: [1] } }, ['a', 'b.d']],
  ['one removed a default', {}, { a: null }, ['a']],
  ['the set removes the whole map', { b: null }, { b: { c: 1 } }, []],
  ['one is an empty map', {}, { b: {} }, []],
])("a Helm release's values that are lost if %s", ([, kept, given, expected]: any) => {
  expect(pathsMissingFrom(kept, given)).toEqual(expected);
});

import { describe, expect, test } from 'vitest';
import {
  chooseLegacyRender,
  chooseTakeoverOrInstall,
  chooseUpgrade,
  findOwnHistory,
  rendersToTryFirst,
  rendersToTryNext,
} from '../../../src/charts/release/render-choice.js';

const SET = { namespace: 'team', name: 'mine' };
const entry = { kind: 'HelmChart', name: 'app' };
const render = (id, revision = 1, namespace = 'net') => ({ id, revision, name: 'app', namespace });
const release = (fields): any => ({ entry, objects: [], deleteHooks: [], ...fields });
const good = (revision) => ({ revision, releases: [{ entry, render: render('good') }] });

describe('the stored renders to try', () => {
  const upgrading = release({ render: render('new', 2), previous: render('old') });
  const theirs = release({ set: { ...SET, name: 'other' }, render: render('theirs') });
  const OWN = ['OwnRender new', 'OwnRender old'];
  const THEIRS = 'OtherSetsRender theirs';

  test.for([
    ['a set with no inventory', undefined, [], [THEIRS]],
    ['a release that is being upgraded', { releases: [upgrading] }, OWN, [THEIRS]],
    [
      'a revision that was healthy',
      { releases: [upgrading], good: good('now') },
      [...OWN, 'LastGoodRender good'],
      [THEIRS],
    ],
    ['a revision other than the healthy one', { releases: [upgrading], good: good('before') }, OWN, [THEIRS]],
    ['a release in another namespace', { releases: [release({ render: render('a', 1, 'old') })] }, [], [THEIRS]],
    [
      'a release whose delete hooks have begun',
      { releases: [{ ...upgrading, run: { event: 'delete' } }] },
      ['OwnRender old'],
      [THEIRS],
    ],
    [
      'a set that waits for a shared object',
      { releases: [upgrading], objects: [{ entry, claim: 2, pending: true }] },
      [],
      [THEIRS, ...OWN],
    ],
    [
      'a set that has written a shared object',
      { releases: [upgrading], objects: [{ entry, claim: 2 }] },
      OWN,
      [THEIRS],
    ],
    ['a set that has the first claim', { releases: [upgrading], objects: [{ entry, pending: true }] }, OWN, [THEIRS]],
  ])('for %s', ([, inventory, first, next]: any) => {
    const own = findOwnHistory(inventory && { objects: [], ...inventory }, SET, 'now', { entry, namespace: 'net' });
    const named = (choices) => choices.map(({ state, record }) => `${state} ${record.id}`);
    expect(named(rendersToTryFirst(own))).toEqual(first);
    expect(named(rendersToTryNext(own, [theirs]))).toEqual(next);
  });
});

describe('the run of Helm', () => {
  const unstored = release({ digest: 'done' });
  const installing = release({ render: render('a'), run: { event: 'install' } });
  const byHelm = { revision: 4, objects: [], values: { replicas: 1, debug: true } };
  const install = { state: 'Install', revision: 1 };
  const upgrade = (revision) => ({ state: 'Upgrade', revision });
  const takeover = (lostValues) => ({ state: 'TakeoverFromHelm', revision: 5, lostValues });
  const asBefore = (expected) => ({ state: 'LegacyRender', revision: 1, expected });

  test.for([
    ['nobody has', [], {}, install],
    ['is being installed', [installing], {}, install],
    ['is installed', [release({ digest: 'done', render: render('a', 3) })], { byHelm }, upgrade(4)],
    ['has gone back', [release({ digest: 'done', render: render('a', 2), previous: render('b', 3) })], {}, upgrade(4)],
    ['has been rolled back', [release({ digest: 'done', render: render('a', 1), serial: 3 })], {}, upgrade(4)],
    ['only Helm has', [], { byHelm }, takeover(['debug'])],
    ['is being taken over', [installing], { byHelm }, takeover([])],
    ['has no stored render', [unstored], {}, asBefore(['done'])],
    [
      'has no stored render, and runs hooks',
      [{ ...unstored, run: { digest: 'next' } }],
      {},
      asBefore(['done', 'next']),
    ],
    ['has no stored render, and has changed', [unstored], { hasChanged: true }, upgrade(2)],
    ['has a stored render in one of two sets', [unstored, installing], {}, upgrade(2)],
  ])('for a release that %s', ([, releases, facts, expected]: any) => {
    const choice =
      chooseLegacyRender(releases, facts.hasChanged ?? false) ??
      chooseUpgrade(releases) ??
      chooseTakeoverOrInstall(releases, facts.byHelm, '{"replicas":2}');
    expect(choice).toEqual(expected);
  });
});

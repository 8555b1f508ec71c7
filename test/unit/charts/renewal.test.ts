import { expect, test } from 'vitest';
import { renewsValues } from '../../../src/charts/release/renewal.js';
import { ENTRY, inventory, inventoryOf, peerInventories, placed, recorded } from '../../support/plan.js';

const madeFrom = (input, more = {}) => ({ releases: [{ entry: ENTRY, render: { input }, ...more }] });
const own = (input, object = {}, release = {}) => inventory([recorded('admin', object)], madeFrom(input, release));
const peer = (name, input) => inventoryOf(name, [recorded('admin')], madeFrom(input));
const NEW_HERE = inventory([], { entries: [] });

test.for([
  ['the chart and its values are the same', own('now'), [], false],
  ['they have changed', own('before'), [], true],
  ['their change is still under way', own('now', {}, { previous: { input: 'before' } }), [], true],
  ['a change that was partly written is taken back', own('now', { renewed: true }), [], true],
  ['nothing says what they were made from', inventory([recorded('admin')]), [], false],
  ['the inventory was lost', NEW_HERE, [], false],
  ['the set was renamed', NEW_HERE, [peer('gone', 'now')], false],
  ['the set was renamed and given other values', NEW_HERE, [peer('gone', 'before')], true],
  ['a set that shares the chart has made the change', own('before'), [peer('sharer', 'now')], false],
  ['a set that shares the chart has yet to make it', own('before'), [peer('sharer', 'before')], true],
])('whether values in use are replaced if %s', ([, before, others, expected]: any) => {
  expect(renewsValues(placed('admin'), 'now', before, peerInventories(others))).toBe(expected);
});

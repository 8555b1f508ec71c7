// The page in Chromium, on a stand-in fleet. web-view.test.ts has it on real API servers.
import { expect } from 'vitest';
import { NO_OBJECTS } from '../../../src/workspace/fleet-objects.js';
import { click, clustersOn, screenshots, shows, test } from '../../support/browser.js';
import { serveStandIn, setReady, standInFleet } from '../../support/stand-in-fleet.js';

const go = (page, view) => page.goto(new URL(`#/${view}`, page.url()).href);
const focused = (page) => page.locator(':focus').getAttribute('href');

test('an empty fleet says so on each page', async ({ open }) => {
  const page = await open((await serveStandIn(NO_OBJECTS)).address);
  for (const [view, text] of [
    ['', 'There are no clusters'],
    ['sets', 'There are no sets'],
    ['versions', 'No set has an Addon'],
    ['history', 'No change is recorded'],
    ['upgrade', 'fit for Kubernetes'],
    ['sets/a/b', 'There is no set a/b'],
    ['clusters/a/%', 'There is no Cluster a/%'],
    ['constructor/x', 'There is no such page'],
  ] as const) {
    await go(page, view);
    await shows(page, text);
    await screenshots(page, `empty-${view.replace(/\/.*/, '-one') || 'fleet'}`);
  }
});

test('three clicks answer each question, and each view opens from its address', async ({ open }) => {
  const page = await open((await serveStandIn(standInFleet(60))).address);
  await shows(page, '60 clusters · 10 sets');
  expect(page.url()).not.toContain('token');
  await screenshots(page, 'failing-fleet');
  const answers = async (name, clicks, text) => {
    await go(page, '');
    for (const link of clicks) await click(page, link);
    await shows(page, text);
    await page.reload();
    await shows(page, text);
    await screenshots(page, `failing-${name}`);
  };
  await answers('version', ['Versions', '6 clusters'], /6 of 60 clusters.*addon: cilium.*version: 1\.19\.0/);
  await answers('cause', [/^Unhealthy/], /2 of 60 clusters.*1 of 3 replicas/);
  await answers(
    'history',
    ['History', '24 hours'],
    /and 4 more New revision Changed: Addon cilium cilium 1\.18\.4 → 1\.19\.0 \S+ → \S+ Diff 3 objects$/,
  );
  await answers(
    'cluster',
    [/^ams-canary-0/, '12 hours'],
    /TeardownHold.*metallb the Cluster has edge=no, and needs edge=yes.*Changed: Addon cilium cilium 1\.18\.4 → 1\.19\.0/,
  );
  await answers('sets', ['Sets'], /cilium .*Needs approval/);
  await answers('set', [/^Needs approval/], /canary Done.*production Needs approval.*Next window/);
  await click(page, 'Copy', 'button');
  expect(await page.evaluate('navigator.clipboard.readText()')).toBe(
    'outfitter approve cilium -n fleet --id 7ff56e2524',
  );
  await click(page, 'production');
  await shows(page, '54 of 60 clusters');
  await page.goBack();
  await shows(page, 'Set cilium');
});

test('it works by keyboard, and each state has a shape and a word', async ({ open }) => {
  const page = await open((await serveStandIn(standInFleet(60))).address);
  await shows(page, '60 clusters');
  const shapes = await page.locator('.choices path').evaluateAll((all) => all.map((one) => one.getAttribute('d')));
  expect(new Set(shapes).size).toBe(5);
  expect(await page.getByRole('link', { name: 'failed, Unhealthy' }).count()).toBe(2);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press('/');
  await page.keyboard.type('region=ams tier!=canary');
  await shows(page, '15 of 60 clusters');
  // The list of sets, five states and "Clear filters" come before the matrix.
  await press(...Array(8).fill('Tab'));
  expect(await focused(page)).toBe('#/clusters/fleet/ams-production-5');
  await press('End', 'ArrowUp', 'ArrowRight', 'ArrowRight');
  await expect.poll(() => focused(page)).toBe('#/clusters/fleet/ams-production-54?set=fleet/cilium');
  await press('Home', 'ArrowUp', 'Enter');
  await shows(page, 'Set cilium');
  await press('Tab');
  expect(await focused(page)).toBe('#/?set=fleet/cilium&state=ready');
});

test('markup in a name, a label or a message stays text', async ({ open }) => {
  const markup = '<img src=x onerror=alert(1)><i>&amp;"?#%';
  const objects = JSON.parse(
    JSON.stringify(standInFleet(6)).replace(
      /cilium|ams|replicas/g,
      (word) => word + JSON.stringify(markup).slice(1, -1),
    ),
  );
  const page = await open((await serveStandIn(objects)).address);
  for (const link of ['Fleet', /^ams/, /^cilium/, 'Sets', 'Versions', 'History']) {
    await click(page, link);
    await shows(page, markup);
    await shows(page, /^(?!There is no)/);
    expect(await page.locator('main img, main i').count()).toBe(0);
  }
});

test('it says when it has lost the server, and when the token is of another run', async ({ open }) => {
  const first = await serveStandIn(standInFleet(20));
  const page = await open(first.address);
  await shows(page, /^Live/, '[role=status]');
  first.stop();
  await shows(page, /Lost the connection.*What you see is from/, '.banner');
  await shows(page, 'Not live', '[role=status]');
  await screenshots(page, 'lost-server');
  const second = await serveStandIn(standInFleet(3), Number(new URL(first.address).port));
  await shows(page, 'The token is missing or wrong', '.banner');
  await page.goto(second.address);
  await shows(page, '3 clusters · 10 sets');
  expect(await page.locator('.banner').count()).toBe(0);
});

test('of 1,000 clusters of 10 sets, only the rows in view are drawn, and only a changed row is sent', async ({
  open,
}) => {
  const objects = standInFleet(1000);
  const view = await serveStandIn(objects);
  const page = await open(view.address);
  await shows(page, '1,000 clusters · 10 sets');
  await screenshots(page, 'large-fleet');
  await page.getByRole('rowheader').first().getByRole('link').focus();
  await page.keyboard.press('End');
  await expect.poll(() => clustersOn(page)).toContain('sin-production-998');
  expect((await clustersOn(page)).length).toBeLessThan(60);
  await page.keyboard.press('Enter');
  await shows(page, 'Cluster sin-production-998');
  await page.goBack();
  await expect.poll(() => clustersOn(page)).toContain('sin-production-991');

  const { origin, hash } = new URL(view.address);
  const { body } = await fetch(`${origin}/api/fleet`, { headers: { authorization: `Bearer ${hash.split('=')[1]}` } });
  let sent = '';
  body!
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void (sent += text) }))
    .catch(() => {});
  setReady(objects.bindings[1], 'HookFailed', 'Job migrate failed');
  objects.clusters.pop();
  view.changed();
  await shows(page, /999 clusters.*HookFailed ams-canary-0 · cloud-aws Job migrate failed/);
  await expect
    .poll(() => JSON.parse(sent.split('\n').filter(Boolean)[1]!))
    .toMatchObject({ rows: [{ key: 'fleet/ams-canary-0' }], removed: ['fleet/ams-production-999'] });
  if (!process.env.OUTFITTER_SCREENSHOTS) return;
  for (const name of ['sets', 'versions', 'history', 'sets/fleet/cilium', 'clusters/fleet/iad-production-23']) {
    await go(page, name);
    await screenshots(page, `large-${name.replace(/\/.*/, '-one')}`);
  }
});

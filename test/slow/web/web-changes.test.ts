// The page in Chromium while its stand-in fleet changes under it.
import { expect } from 'vitest';
import { click, clustersOn, screenshots, shows, test } from '../../support/browser.js';
import { serveStandIn, setReady, standInFleet } from '../../support/stand-in-fleet.js';

const go = (page, view) => page.goto(new URL(`#/${view}`, page.url()).href);
const focused = (page) => page.locator(':focus').getAttribute('href');
const bindingsOf = (objects, set) => objects.bindings.filter(({ spec }) => spec.setName === set);

async function openFleet(open, size, edit = (_objects) => {}) {
  const objects = standInFleet(size);
  edit(objects);
  const view = await serveStandIn(objects);
  const page = await open(view.address);
  await shows(page, `${size} clusters`);
  return { objects, view, page };
}

test("a cause's clusters stay listed while its message and its reason change", async ({ open }) => {
  const { objects, view, page } = await openFleet(open, 60);
  const failing = bindingsOf(objects, 'kyverno').filter(({ status }) => status.conditions[0].reason === 'Unhealthy');
  await click(page, /^Unhealthy/);
  for (const [bindings, reason, message] of [
    [failing.slice(1), 'Unhealthy', 'Pod kyverno/a is in CrashLoopBackOff'],
    [failing, 'Progressing', 'Applying'],
    [failing, 'ApplyFailed', 'The webhook refuses it'],
  ]) {
    for (const binding of bindings) setReady(binding, reason, message);
    view.changed();
    await shows(page, message);
    await shows(page, /^Fleet 2 of 60 clusters(?!.*resolved)/);
  }
  await shows(page, /2 failed.*cause: ApplyFailed/);
  await screenshots(page, 'changed-cause');
  for (const binding of failing) setReady(binding);
  view.changed();
  await shows(page, /0 of 60 clusters.*cause: resolved/);
});

test('the search finds what status --version finds, and explains what it cannot read', async ({ open }) => {
  const { page } = await openFleet(open, 20, (objects) => {
    objects.sets.find(({ metadata }) => metadata.name === 'traefik').spec.resources = [
      { kind: 'HelmChart', name: 'edge', chart: { name: 'ingress-nginx' } },
    ];
    for (const [index, { status }] of bindingsOf(objects, 'traefik').entries())
      status.resources = [
        { kind: 'HelmChart', name: 'edge', version: index < 3 ? '4.12.1+build.7' : '4.13.0', applied: true },
      ];
  });
  for (const [search, found] of [
    ['ingress-nginx@4.12', '3 of 20'],
    ['edge@4.12.1+build.7', '3 of 20'],
    ['cilium@1.19.x', '2 of 20'],
    ['cilium<1.19', '18 of 20'],
    ['cilium@new', 'cilium@new is not NAME@VERSION'],
  ]) {
    await page.getByRole('searchbox').fill(search);
    await shows(page, found);
  }
  await screenshots(page, 'unreadable-search');
});

test('failures come before holds that protect nothing, and a wave says that it is empty or skipped', async ({
  open,
}) => {
  const { page } = await openFleet(open, 60, (objects) => {
    for (const { status } of bindingsOf(objects, 'velero'))
      status.conditions.push({
        type: 'UpgradeHold',
        status: 'False',
        reason: 'NoWorkers',
        message: 'There is nothing to hold',
      });
    const wave = (name, clusters, skipped) => ({ name, clusters, skipped, healthy: 0, failed: 0 });
    const { rollout } = objects.sets[0].status;
    rollout.waves.unshift(wave('lab', 0, 0), wave('paused', 2, 2));
  });
  await shows(page, /Needs attention (Show all \d+ )?(Unhealthy|ClusterUnreachable).*Needs approval/);
  await go(page, 'sets/fleet/cilium');
  await shows(page, /lab Empty.*paused Skipped.*canary Done/);
  await screenshots(page, 'empty-waves');
});

test('a version that runs only on a failed canary is marked', async ({ open }) => {
  const { page } = await openFleet(open, 10, (objects) =>
    setReady(bindingsOf(objects, 'cilium')[0], 'Unhealthy', 'It crashes'),
  );
  await go(page, 'versions');
  await shows(page, /1\.19\.0 1 cluster Failed .*1\.18\.4 9 clusters Not checked/);
  await screenshots(page, 'failed-version');
});

test('the cursor follows its cluster while rows move, and through Enter and Back', async ({ open }) => {
  const { objects, view, page } = await openFleet(open, 20);
  const href = '#/clusters/fleet/sin-production-4';
  await page.locator(`[role=rowheader] a[href="${href}"]`).focus();
  for (const index of [18, 4]) {
    setReady(bindingsOf(objects, 'velero')[index], 'HookFailed', `Job ${index} failed`);
    view.changed();
    await shows(page, `Job ${index} failed`);
    await expect.poll(() => focused(page)).toBe(href);
  }
  await page.keyboard.press('Enter');
  await shows(page, 'Cluster sin-production-4');
  await page.goBack();
  await expect.poll(() => focused(page)).toBe(href);
  await page.keyboard.press('ArrowRight');
  await expect.poll(() => focused(page)).toContain(`${href}?set=`);
});

test('on a phone, long names show their ends, and a failed cell is in view', async ({ open }) => {
  const { page } = await openFleet(open, 4, (objects) => {
    const renamed = JSON.stringify(objects).replace(
      /\w+-(production|canary)-(\d)/g,
      'payments-production-europe-west-$2',
    );
    Object.assign(objects, JSON.parse(renamed));
    setReady(bindingsOf(objects, 'velero')[2], 'HookFailed', 'Job failed');
  });
  await page.setViewportSize({ width: 400, height: 900 });
  expect((await clustersOn(page))[0]).toBe('payments-production-europe-west-2');
  const ending = (await page.locator('[role=rowheader] .long-name > :last-child').first().boundingBox())!;
  const header = (await page.getByRole('rowheader').first().boundingBox())!;
  expect(ending.x + ending.width).toBeLessThan(header.x + header.width);
  const failed = (await page.getByRole('link', { name: 'failed, HookFailed' }).boundingBox())!;
  expect(failed.x + failed.width).toBeLessThan(400);
  await screenshots(page, 'long-names');
});

test("history has each cluster's own objects and counts, the latest of a second first, and no dead link", async ({
  open,
}) => {
  const time = new Date().toISOString().replace(/\.\d+/, '');
  const { page } = await openFleet(open, 2, (objects) => {
    for (const binding of objects.bindings) binding.status.history = [];
    for (const [index, { spec, status }] of bindingsOf(objects, 'cilium').entries()) {
      const listed = (action, object) => ({ time, objects: [{ action, object }], objectCount: 1 });
      status.history = [
        {
          ...listed('update', 'DaemonSet agent'),
          reason: 'NewRevision',
          message: 'Changed',
          previousRevision: 'gone',
          revision: status.appliedRevision,
        },
        { ...listed('delete', `ServiceAccount sa-${spec.clusterName}`), reason: 'Prune', message: 'Dropped' },
        {
          ...listed('repair', 'ConfigMap a'),
          reason: 'DriftRepair',
          message: 'Edited',
          count: index === 0 ? 3 : undefined,
        },
      ];
    }
  });
  await go(page, 'history');
  await shows(
    page,
    /fra-production-1 Drift repaired Edited.*sa-fra-production-1.*ams-canary-0 Drift repaired 3 times.*sa-ams-canary-0.*New revision/,
  );
  expect(await page.getByRole('link', { name: 'Diff' }).count()).toBe(0);
  await screenshots(page, 'own-history');
});

test('times are local, a deleted Cluster and a stray binding say so, and 1.3 is no version', async ({ open }) => {
  const { page } = await openFleet(open, 3, (objects) => {
    Object.assign(objects.sets[0].status, { approvals: undefined });
    Object.assign(objects.sets[0].status.rollout, { phase: 'Soaking', message: 'soaking until 2027-01-02T03:04:05Z' });
    objects.clusters[1].metadata.deletionTimestamp = '2027-01-01T00:00:00Z';
    const stray = {
      metadata: { namespace: 'fleet', name: 'own' },
      spec: { clusterName: 'ams-canary-0', setName: 'cillium' },
      status: {},
    };
    setReady(stray, 'SetNotFound', '');
    objects.bindings.push(stray);
  });
  await shows(page, /SetNotFound.*It may need setName: cilium.*soaking until Sat 2 Jan, 03:04 UTC/);
  await go(page, 'clusters/fleet/ams-canary-0');
  await shows(page, 'AddonBinding own does nothing');
  await screenshots(page, 'stray-binding');
  await go(page, 'clusters/fleet/fra-production-1');
  await shows(page, /being deleted(?!.*No set selects)/);
  await go(page, 'upgrade');
  await page.getByRole('textbox').fill('1.3');
  await page.keyboard.press('Enter');
  await shows(page, 'Give a Kubernetes version');
});

test('an old link does not replace the good token', async ({ open }) => {
  const { page } = await openFleet(open, 3);
  await go(page, 'sets?token=of-an-earlier-run');
  await page.reload();
  await shows(page, /^Live/, '[role=status]');
});

test('a tab that returns to a server that hangs says that it is connecting, and how old its content is', async ({
  open,
}) => {
  const { page } = await openFleet(open, 3);
  const setHidden = (hidden) =>
    page.evaluate(
      `Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true }); document.dispatchEvent(new Event('visibilitychange'))`,
    );
  await setHidden(true);
  await page.route('**/api/fleet', () => {});
  await shows(page, 'Connecting', '[role=status]');
  await setHidden(false);
  await shows(page, /Connecting.*What you see is from/, '.banner');
  await shows(page, 'Connecting', '[role=status]');
  await screenshots(page, 'connecting');
});

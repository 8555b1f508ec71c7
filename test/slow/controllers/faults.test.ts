// After each fault the fleet converges unaided, and nothing is deleted but what the set has dropped.
import { cp, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { Sandbox } from '../../../src/sandbox/sandbox.js';
import { test } from '../../support/fixtures.js';
import { SEARCH } from '../../support/paths.js';
import { seeded } from '../../support/random.js';
import { configMap, daemonSet, eventually } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';

const DELETING = { prune: true, deletionPolicy: 'Delete' };
const BEFORE = [configMap('changed', { version: '1' }), configMap('dropped'), daemonSet('agent')];
const AFTER = [configMap('changed', { version: '2' }), configMap('added'), daemonSet('agent', 'example.com/agent:2')];

/** The clusters `a` and `b` with BEFORE, under a controller of their own. */
async function fleet(own, options, accessToA?) {
  const s = await own(options);
  await Promise.all([s.source(BEFORE), s.cluster('a', { access: accessToA }), s.cluster('b')]);
  await s.set(DELETING);
  await Promise.all(['a', 'b'].map((cluster) => s.until('Applied', { cluster })));
  s.agent = await s.uid('agent', 'DaemonSet');
  return s;
}

const namesOn = async (s, server) => (await server.list('ConfigMap', s.id)).map(({ metadata }) => metadata.name);

function untilChanged(s, server) {
  return eventually(async () => {
    expect([await namesOn(s, server), await s.data('changed', server)]).toEqual([
      ['added', 'changed'],
      { version: '2' },
    ]);
  }, 150_000);
}

async function converges(s) {
  for (const server of [s.a, s.b]) await untilChanged(s, server);
  await eventually(async () => {
    const { status } = await s.untilSet('Ready');
    expect([status.clusters.ready, (await s.inventory()).revision]).toEqual([2, status.revision]);
    expect((await s.inventory()).objects.map(({ name }) => name).sort()).toEqual(['added', 'agent', 'changed']);
  }, 150_000);
  expect([new Set(s.deleted()), await s.uid('agent', 'DaemonSet')]).toEqual([new Set(['dropped']), s.agent]);
}

/** Resolves to a function that puts the server back to how it is now, resourceVersions and all. */
async function backUp(sandbox, server) {
  const backup = `${sandbox.folder}/backup`;
  await sandbox.withoutEtcd((data) => cp(data, backup, { recursive: true }));
  await eventually(async () => expect(await server.connection.probe()).toBeUndefined());
  return async () => {
    await server.process.stop();
    await sandbox.withoutEtcd((data) =>
      rm(data, { recursive: true }).then(() => cp(backup, data, { recursive: true })),
    );
    await server.process.start();
  };
}

async function ownServer(onTestFinished, name) {
  const sandbox = await Sandbox.start(SEARCH);
  onTestFinished(() => sandbox.stop());
  const server = await startAudited(sandbox, name);
  onTestFinished(() => server.close());
  return { sandbox, server };
}

const refuse = (code) => (_request, response) => response.writeHead(code, { 'retry-after': '1' }).end('{}');
const cutShort = (_request, response, answer) => {
  response.writeHead(answer.statusCode, { 'content-type': 'application/json' });
  answer.once('data', (chunk) =>
    response.write(chunk.subarray(0, chunk.length >> 1), () => response.destroy(new Error())),
  );
};

const FAULTS = {
  'answers 429': { intercept: refuse(429) },
  'answers 500': { intercept: refuse(500) },
  'acts, and then answers 500': { tamper: refuse(500) },
  'resets in the middle of a reply': { tamper: cutShort },
  'speaks only HTTP/1.1, and resets in the middle of a reply': { tamper: cutShort, http1: true },
};

describe.concurrent('when', { timeout: 300_000 }, () => {
  test('the management API server is gone for a minute, and repairs go on meanwhile', async ({
    own,
    shared,
    proxies,
  }) => {
    const proxy = await proxies.tcp(shared.management);
    const s = await fleet(own, { access: proxy.access });
    proxy.mode = 'reset';
    proxy.cut();
    const minute = sleep(60_000);
    await eventually(async () => expect((await s.controller.probe('/readyz')).status).toBe(503));
    await s.a.delete('ConfigMap', 'changed', s.id);
    await eventually(async () => expect(await s.data('changed')).toEqual({ version: '1' }));
    await s.source(AFTER);
    await minute;
    expect([s.deleted(), (await s.controller.probe('/healthz')).status]).toEqual([[], 200]);
    proxy.mode = 'pass';
    await converges(s);
  });

  test.for([false, true])(
    'half the fleet hangs (HTTP/1.1: %s), and the other half goes on',
    async (http1, { own, shared, proxies }) => {
      const behind = await proxies.http(shared.a, { http1 });
      const proxy = await proxies.tcp({ info: { ...shared.a.info, access: behind.access } });
      const s = await fleet(own, {}, proxy.access);
      proxy.mode = 'silent';
      proxy.freeze();
      await s.source(AFTER);
      await untilChanged(s, s.b);
      await s.until('ClusterUnreachable', { timeout: 90_000 });
      proxy.mode = 'pass';
      await converges(s);
    },
  );

  test.for(['a', 'management'].flatMap((side) => Object.keys(FAULTS).map((fault) => [side, fault])))(
    'the API server %s now and then %s',
    async ([side, fault]: any, { own, shared, proxies }) => {
      const { http1, ...hooks } = FAULTS[fault];
      const proxy = await proxies.http(shared[side], { http1 });
      const s = await (side === 'a' ? fleet(own, {}, proxy.access) : fleet(own, { access: proxy.access }));
      const { below } = seeded(fault);
      const struck: string[] = [];
      // The first write is hit, and a third of all requests until there have been five.
      const isHit = ({ method }) =>
        (method !== 'GET' && struck.every((one) => one === 'GET')) || (struck.length < 5 && below(3) === 0);
      for (const [hook, strike] of Object.entries<any>(hooks)) {
        proxy[hook] = (request, ...rest) => {
          if (request.url.includes('watch=') || !isHit(request)) return false;
          struck.push(request.method);
          strike(request, ...rest);
          return true;
        };
      }
      await s.source(AFTER);
      await converges(s);
      expect(struck.filter((method) => method !== 'GET')).not.toEqual([]);
    },
  );

  test('a workload API server restarts, restored to before the change', async ({ own, onTestFinished }) => {
    const { sandbox, server } = await ownServer(onTestFinished, 'workload');
    const s = await fleet(own, { servers: { a: server } });
    const restore = await backUp(sandbox, server);
    await s.source(AFTER);
    await converges(s);
    const added = await s.uid('added');
    await restore();
    await converges(s);
    expect(await s.uid('added')).not.toBe(added);
    await s.a.delete('ConfigMap', 'changed', s.id);
    await untilChanged(s, s.a);
  });

  test('the management API server restarts, restored to before a set and a Cluster were made', async ({
    own,
    onTestFinished,
  }) => {
    const { sandbox, server } = await ownServer(onTestFinished, 'management');
    const s = await own({ servers: { management: await makeManagement(server) } });
    await s.installed(BEFORE, DELETING);
    s.agent = await s.uid('agent', 'DaemonSet');
    const restore = await backUp(sandbox, server);
    await Promise.all([s.cluster('b'), s.source([daemonSet('later')], 'later')]);
    await s.set({ ...DELETING, resources: [s.ref('later')] }, 'later');
    await Promise.all([
      s.until('Applied', { set: 'later' }),
      s.until('Applied', { set: 'later', cluster: 'b' }),
      s.until('Applied', { cluster: 'b' }),
    ]);
    await restore();
    expect(await s.get('ClusterResourceSet', 'later')).toBeUndefined();
    // Each watch finds the restore by itself. Until that of Clusters has, `b` would get the change too.
    await eventually(async () => {
      const clusters = (await s.controller.metrics()).match(/^outfitter_clusters\{.*/gm);
      expect(clusters).toEqual(['outfitter_clusters{state="connected"} 1']);
    }, 150_000);
    await s.source(AFTER);
    await untilChanged(s, s.a);
    expect(await namesOn(s, s.b)).toEqual(['changed', 'dropped']);
    await s.cluster('b');
    // A new binding cannot show that the set never released `b`, so what left the set meanwhile stays there.
    await s.until('Pruned', { cluster: 'b', type: 'Pruned' });
    const { objects } = await s.inventory('set', s.b);
    expect(objects.map(({ name }) => name).sort()).toEqual(['added', 'agent', 'changed']);
    expect(await namesOn(s, s.b)).toEqual(['added', 'changed', 'dropped']);
    await s.b.delete('ConfigMap', 'dropped', s.id);
    await converges(s);
    for (const workload of [s.a, s.b]) expect(await s.live('DaemonSet', 'later', workload)).toBeDefined();
  });
});

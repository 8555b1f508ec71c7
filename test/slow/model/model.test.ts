import { beforeAll, expect, inject } from 'vitest';
import { test } from '../../support/fixtures.js';
import { CHART, Sequence } from '../../support/model/sequence.js';
import { HELM } from '../../support/programs.js';
import { seeds } from '../../support/random.js';
import { controllerUnderTest } from '../../support/released.js';
import { makeManagement, Server } from '../../support/servers.js';

// The server `b` also plays the second management cluster.
beforeAll(async () => (await makeManagement(new Server((inject as any)('servers')[2]))).close());

const { program } = await controllerUnderTest();

test.concurrent.for(seeds(6))(
  'sequence %i ends with every object right, none wrongly deleted, touched or leaked, and no false Ready',
  { timeout: 1_000_000 },
  async (seed, { own, shared, proxies, remotes }) => {
    const links: any = {};
    for (const [name, server] of Object.entries<any>(shared)) {
      const http = await proxies.http(server);
      links[name] = { http, tcp: await proxies.tcp({ info: { ...server.info, access: http.access } }) };
    }
    const s = await own({ access: links.management.tcp.access, program });
    const hasChart = seed % 3 === 0 && HELM[4];
    const chart = hasChart && { ...(await remotes.publish(CHART)), secretRef: await s.secretRef(remotes.access) };
    const sequence = new Sequence(s, links, chart, seed);
    await sequence.run().catch(async (error) => {
      const events = (await s.events()).map(
        (event) => `${event.firstTimestamp} ${event.involvedObject.name} ${event.reason} ${event.message}`,
      );
      error.message += `\nafter these steps:\n  ${sequence.steps.join('\n  ')}\nwith these Events:\n  ${events.sort().slice(-40).join('\n  ')}`;
      throw error;
    });
    expect(await s.management.list('AddonBinding', s.namespace)).toEqual([]);
  },
);

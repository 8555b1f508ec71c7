import { expect, inject, test as base } from 'vitest';
import { Remotes } from '../remotes.js';
import { condition, Scenario } from '../scenario.js';
import { diagnosis } from './diagnosis.js';
import { NODE_NAME } from './node-config.js';
import { PATIENCE_MS, RealNode } from './real-node.js';
import { installOutfitter, readyReplicas } from './release.js';
import { standInCni } from './stand-in-cni.js';

export const POD_SUBNET = '10.244.0.0/24';

const images = (inject as any)('images');

/** A scenario that waits as long as real Pods may need. */
export class NodeScenario extends Scenario {
  override until(reason, options = {}) {
    return super.until(reason, { timeout: PATIENCE_MS, ...options });
  }
}

export const nodeReady = async (node) => condition(await node.main.get('Node', NODE_NAME));

async function explainFailure(node, task) {
  if (task.result?.state === 'fail') console.error(await diagnosis(node));
}

/* oxlint-disable no-empty-pattern -- vitest reads a fixture's needs from its first parameter */
const withNodes = base.extend<any>({
  /** A node for this test alone, with nothing installed. */
  bare: async ({ task }, use) => {
    const node = await RealNode.start(images);
    await use(node);
    await explainFailure(node, task).finally(() => node.stop());
  },
  /** Starting a node costs more than most tests do, so the others share one. */
  shared: [
    async ({}, use) => {
      const node = await RealNode.start(images, { nodeless: true });
      try {
        await node.main.apply(standInCni(POD_SUBNET));
        await node.until(async () => expect(await nodeReady(node)).toMatchObject({ status: 'True' }));
        await installOutfitter(node, 'restricted');
        await readyReplicas(node, 2);
      } catch (error) {
        console.error(await diagnosis(node).finally(() => node.stop()));
        throw error;
      }
      await use(node);
      await node.stop();
    },
    { scope: 'worker' },
  ],
  /**
   * A scenario on the shared `s.node`, which has the stand-in CNI and Outfitter's chart with its default values. The
   * Cluster `a` is the node's own cluster, and the server `b` is the one without nodes.
   */
  s: async ({ shared: node, task }, use) => {
    const s = await new NodeScenario(node.main, 'default', node.main, node.nodeless).prepare();
    await s.cluster('a');
    await use(Object.assign(s, { node }));
    await explainFailure(node, task);
    await s.deleteClusters();
  },
  remotes: async ({}, use) => {
    const remotes = new Remotes();
    await use(remotes);
    await remotes.stop();
  },
});

/** Skipped where the setup has found that no node can run. */
export const test = images ? withNodes : withNodes.skip;

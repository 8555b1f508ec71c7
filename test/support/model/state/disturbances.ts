// The steps in a workload cluster or a repository after which every cluster must run what it ran before.
import { Fault } from './expected.js';
import type { Fleet } from './fleet.js';
import type { Draw, Step } from './step.js';
import type { Workload } from './workload.js';

export function disturbances(draw: Draw): Step[] {
  return [edit(draw), deletion(draw), newApi(draw), kubernetesUpgrade(draw), withdrawnVersion(draw)];
}

/** Ends every sequence. It shows what the controller would put back, which nothing else does. */
export function deletionOfAllValues(fleet: Fleet): Step {
  return {
    name: 'delete every Secret that has a generated value',
    weight: 1,
    async act() {
      for (const cluster of fleet.clusters)
        for (const secret of cluster.expected.secrets) await cluster.deleteNamed(secret);
    },
  };
}

function edit({ fleet, random, cluster }: Draw): Step {
  const { secrets } = cluster.expected;
  const secret = secrets.length > 0 ? random.pick(secrets) : undefined;
  return {
    name: `edit ${secret} on ${cluster.name}, and delete another Secret`,
    weight: secret ? 4 : 0,
    act: () => cluster.edit(secret, `edited-on-${cluster.name}-in-step-${cluster.backups.length}`),
    // One watch brings the controller both changes, in order. So it has seen the edit when the other Secret is back.
    async finish() {
      await fleet.barrier();
      const repaired = repairOf(fleet, cluster, 'fixed');
      await repaired.act();
      await repaired.finish();
    },
  };
}

function deletion({ fleet, random, cluster }: Draw): Step {
  const { secrets, objectNames } = cluster.expected;
  const object = random.pick([...secrets, ...secrets, ...objectNames]);
  return { name: `delete ${object} on ${cluster.name}`, weight: 3, ...repairOf(fleet, cluster, object) };
}

/** Deletes an object, and checks that its repair writes no other. */
function repairOf(fleet: Fleet, cluster: Workload, object: string) {
  const { written } = cluster.hosted;
  const earlierWrites = written.length;
  return {
    act: () => cluster.deleteNamed(object),
    async finish() {
      await fleet.until(() => cluster.expected.differences(cluster.objects()));
      await fleet.barrier();
      // `facts` may follow a new API or Kubernetes version at any time.
      const isExpected = (name) => name === object || name === 'facts' || name.startsWith('outfitter-');
      const others = written.slice(earlierWrites).filter((name) => !isExpected(name));
      if (others.length > 0) throw new Fault('a needless write', `the repair of ${object} wrote ${others.join(', ')}`);
    },
  };
}

function newApi({ fleet }: Draw): Step {
  return { name: 'add an API that the chart asks about', weight: fleet.hasNewApi ? 0 : 2, act: () => fleet.addApi() };
}

function kubernetesUpgrade({ fleet, cluster }: Draw): Step {
  const { hosted } = cluster;
  return {
    name: `upgrade ${cluster.name} by a patch version of Kubernetes`,
    weight: 2,
    act: async () => hosted.upgrade(),
    finish: () => fleet.until(() => (hosted.versionLastRead === hosted.version ? [] : ['/version has not been read'])),
  };
}

function withdrawnVersion({ fleet }: Draw): Step {
  const { repositories } = fleet;
  let putBack;
  return {
    name: "take the chart's newest version out of the index for a while",
    weight: fleet.shape.hasRange && fleet.published.chart > 1 ? 2 : 0,
    act() {
      putBack = repositories.hideNewestChart();
      return fleet.management.pollRange(true);
    },
    async finish() {
      // The controller asks for the second time only when it has dealt with the first answer.
      const enough = repositories.indexRequests() + 2;
      await fleet.until(() => (repositories.indexRequests() >= enough ? [] : ['the index has not been read twice']));
      await fleet.barrier();
      putBack();
    },
  };
}

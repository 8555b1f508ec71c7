// The steps that take Outfitter's own state away, or put back an old copy. Every cluster must run what it ran before.
import { restore } from './backups.js';
import type { Draw, Step } from './step.js';

const INVENTORY_LABEL = 'outfitter.cluster.x-k8s.io/record';

export function losses(draw: Draw): Step[] {
  return [wipedStatus(draw), lostRollout(draw), lostInventory(draw), workloadRestore(draw), managementRestore(draw)];
}

function wipedStatus({ fleet, random, cluster }: Draw): Step {
  const { management } = fleet;
  const choices = {
    'the set': [management.set()],
    [`the binding of ${cluster.name}`]: [management.binding(cluster.name)],
    'the set and its bindings': [management.set(), ...management.bindings()],
  };
  const choice = random.pick(Object.keys(choices));
  return {
    name: `wipe the status of ${choice}`,
    weight: 2,
    act: () => fleet.wipeStatuses(choices[choice]),
  };
}

function lostRollout({ fleet }: Draw): Step {
  return {
    name: "delete the rollout's Secret",
    weight: fleet.shape.rollout === 'none' ? 0 : 1,
    async act() {
      for (const { metadata } of await fleet.management.ownSecrets())
        if (metadata.name.startsWith('outfitter-rollout-'))
          await fleet.site.management.delete('Secret', metadata.name, metadata.namespace);
    },
  };
}

function lostInventory(draw: Draw): Step {
  const { random, cluster } = draw;
  const isAll = random.below(2) === 0;
  const secrets = cluster.ownSecrets().filter(({ metadata }) => isAll || metadata.labels?.[INVENTORY_LABEL]);
  const name = `delete ${isAll ? "all of Outfitter's Secrets" : 'the inventory'} on ${cluster.name}`;
  return inventoryChange(draw, name, () => Promise.all(secrets.map((secret) => cluster.delete(secret))));
}

function workloadRestore(draw: Draw): Step {
  const { fleet, random, cluster } = draw;
  const { description, secrets } = drawFromBackups(random, cluster.backups);
  return inventoryChange(draw, `restore ${description} on ${cluster.name}`, () =>
    restore(fleet.site.workload, secrets),
  );
}

/** A controller that finds an inventory changed twice takes that for another controller's work, and backs off for minutes. */
function inventoryChange({ cluster, isOutage }: Draw, name, change): Step {
  return {
    name,
    weight: isOutage || !cluster.wasInventoryChanged ? 3 : 0,
    act() {
      cluster.wasInventoryChanged = !isOutage;
      cluster.expected.loseStoredValues();
      return change();
    },
  };
}

/** A restore of the whole management cluster happens while no controller runs, and brings no status back. */
function managementRestore({ fleet, random, isOutage }: Draw): Step {
  const { management, repositories } = fleet;
  const { description, secrets } = drawFromBackups(random, management.backups);
  const losesStatus = isOutage && random.below(2) === 0;
  let answer;
  return {
    name: `restore ${description} on the management cluster${losesStatus ? ', with no status' : ''}`,
    weight: isOutage ? 16 : 3,
    async act() {
      answer = repositories.hold(fleet.shape.hasRange);
      await restore(fleet.site.management, secrets);
      if (losesStatus) await fleet.wipeStatuses([management.set(), ...management.bindings()]);
    },
    // The repositories answer only when the controller has reconciled everything with the old copies alone.
    async finish() {
      await fleet.barrier();
      answer();
      await management.pollRange(true);
      if (fleet.shape.hasDirectory || fleet.shape.hasValueFiles) await management.refreshCatalog();
    },
  };
}

/** One Secret, or all, from the end of an earlier step. */
function drawFromBackups(random, backups: any[][]) {
  const step = random.below(Math.max(backups.length - 1, 1));
  const secret = random.pick(backups[step]);
  if (random.below(2) === 0) return { description: `all Secrets of step ${step}`, secrets: backups[step] };
  return { description: `${secret.metadata.name} of step ${step}`, secrets: [secret] };
}

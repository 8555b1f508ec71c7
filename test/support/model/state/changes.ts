// The steps that change what the set asks for, or let a change go on.
import type { Tier } from './addon.js';
import type { Draw, Step } from './step.js';

export function changes(draw: Draw): Step[] {
  const { shape } = draw.fleet;
  return [
    change(draw, 'chart', 'publish a new version of the chart', 4),
    change(draw, 'level', "change the chart's values", 2),
    change(draw, 'folder', 'commit to the folder', shape.hasDirectory ? 4 : 0),
    change(draw, 'patch', 'change the patch', 2),
    change(draw, 'production', "change production's layer", shape.hasLayers ? 3 : 0),
    canaryLayerChange(draw),
    changeBesideDeletion(draw),
    approval(draw),
    brokenRevision(draw),
    rename(draw),
  ];
}

function change({ fleet }: Draw, input: 'chart' | 'level' | 'folder' | 'patch' | Tier, name, weight): Step {
  return {
    name,
    weight,
    act() {
      const revision = { ...fleet.published, [input]: fleet.published[input] + 1 };
      fleet.admit(fleet.shape.rollout === 'Manual' ? [fleet.canary] : fleet.clusters, revision);
      return fleet.publish(revision);
    },
  };
}

/** Production gets no change, so its wave must pass with no approval, unless it still waits for an earlier change. */
function canaryLayerChange(draw: Draw): Step {
  const { fleet } = draw;
  const step = change(draw, 'canary', "change the canary's layer", fleet.shape.hasLayers ? 3 : 0);
  if (fleet.isHeldBack || fleet.shape.rollout !== 'Manual') return step;
  return {
    ...step,
    act() {
      const publishing = step.act();
      fleet.admit(fleet.production, fleet.published);
      fleet.mayAskForApproval = false;
      return publishing;
    },
  };
}

/** The chart is then rendered before any repair can run, and its lookup must still find the value in use. */
function changeBesideDeletion(draw: Draw): Step {
  const { fleet, cluster, isOutage } = draw;
  const name = `delete looked-up on ${cluster.name}, and change the chart's values`;
  const step = change(draw, 'level', name, isOutage && fleet.shape.secrets.includes('looked-up') ? 12 : 0);
  return { ...step, act: () => cluster.deleteNamed('looked-up').then(() => step.act()) };
}

function approval({ fleet }: Draw): Step {
  return {
    name: 'approve the wave',
    weight: fleet.isHeldBack ? 8 : 0,
    act() {
      fleet.admit(fleet.production, fleet.published);
      return fleet.management.approve('Wave');
    },
  };
}

function brokenRevision({ fleet }: Draw): Step {
  const { canary, published: before } = fleet;
  return {
    name: 'give the chart values that fail on the canary, wait for the rollback, and revert them',
    weight: fleet.shape.rollout === 'none' ? 0 : 3,
    act() {
      const broken = { ...before, isBroken: true };
      canary.expected.failAndRollBack(broken, fleet.lastGood);
      return fleet.publish(broken);
    },
    async finish() {
      // The canary may end with the objects that it began with, so only the status shows that it has been away.
      const phase = () => fleet.management.set().status?.rollout?.phase;
      await fleet.until(() => (phase() === 'RolledBack' ? [] : [`the rollout is ${phase()} and not RolledBack`]));
      await fleet.settle();
      canary.expected.retry(before);
      await fleet.publish(before);
    },
  };
}

function rename({ fleet }: Draw): Step {
  const { management, production, isHeldBack } = fleet;
  return {
    name: isHeldBack ? 'rename the set, wait until the new one asks for approval, and give it' : 'rename the set',
    weight: 2,
    act() {
      for (const { expected } of production) expected.abandonAllBut(fleet.published);
      return management.renameSet();
    },
    async finish() {
      if (!isHeldBack) return;
      await fleet.until(() => (management.pending('Wave') ? [] : ['the new set does not ask for approval']));
      await fleet.barrier();
      fleet.admit(production, fleet.published);
    },
  };
}

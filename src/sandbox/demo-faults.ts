import type { Binding } from '../api/binding.js';
import { BINDING_KIND, SET_KIND } from '../api/kinds.js';
import type { KubeObject } from '../api/object.js';
import type { RolloutStatus } from '../api/rollout.js';
import type { ResourceSet } from '../api/set.js';
import { pathOf } from '../kube/paths.js';
import { findCondition } from '../api/conditions.js';
import { connectTo } from './access.js';
import { DAEMON_SETS, until, type DemoFleet } from './demo-fleet.js';

const FLANNEL_SET = pathOf(SET_KIND, { namespace: 'default', name: 'flannel' });
const FLANNEL = pathOf(DAEMON_SETS, { namespace: 'kube-flannel', name: 'kube-flannel-ds' });

/** Deletes Flannel's DaemonSet on a cluster. Resolves to the milliseconds until another was there. */
export async function deleteFlannel(fleet: DemoFleet, cluster: string, signal: AbortSignal): Promise<number> {
  const access = fleet.workloads.get(cluster)?.access;
  if (!access) throw new Error(`the demo has no cluster ${cluster}`);
  const { client } = connectTo(access);
  try {
    const { uid } = (await client.request<KubeObject>('GET', FLANNEL)).metadata;
    const started = Date.now();
    await client.delete(FLANNEL, uid);
    await until('the repair', signal, async () => {
      const found = await client.get<KubeObject>(FLANNEL);
      return found && found.metadata.uid !== uid ? found : 'the DaemonSet is still gone';
    });
    return Date.now() - started;
  } finally {
    client.transport.close();
  }
}

export interface Stopped {
  rollout: RolloutStatus;
  clusters: { name: string; revision: string; reason: string }[];
}

/** Gives the Flannel set a canary wave, and then a revision that API servers refuse. */
export async function publishBadRevision({ connection: { client } }: DemoFleet, signal: AbortSignal): Promise<Stopped> {
  const untilPhase = (phase: string): Promise<RolloutStatus> =>
    until(`the phase ${phase}`, signal, async () => {
      const { rollout } = (await client.request<ResourceSet>('GET', FLANNEL_SET)).status ?? {};
      return rollout?.phase === phase ? rollout : (rollout?.message ?? 'the set has no rollout');
    });
  const waves = [{ name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } } }];
  await client.mergePatch(FLANNEL_SET, { spec: { rollout: { waves } } });
  await untilPhase('Complete');
  const operations = [{ op: 'add', path: '/spec/minReadySeconds', value: -10 }];
  await client.mergePatch(FLANNEL_SET, { spec: { patches: [{ target: { kind: 'DaemonSet' }, operations }] } });
  const rollout = await untilPhase('Halted');
  const { items } = await client.list<Binding>(pathOf(BINDING_KIND));
  const clusters = items
    .filter(({ spec }) => spec.setName === 'flannel')
    .map(({ spec, status }) => ({
      name: spec.clusterName,
      revision: status?.appliedRevision ?? '',
      reason: findCondition(status?.conditions, 'Ready')?.reason ?? '',
    }));
  return { rollout, clusters };
}

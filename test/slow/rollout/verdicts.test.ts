// How long a wave looks at a cluster, and which failures count against a revision.
import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { REFUSED, staged, version } from '../../support/rollouts.js';
import { configMap, daemonSet } from '../../support/scenario.js';

const withAgent = (name, image) => version(name, daemonSet('agent', image));
const LONG_SOAK = { timings: { defaultSoakMs: 3_600_000 } };

test('a wave with no soak passes at once unless it has changed a workload, also over a restart', async ({ own }) => {
  const s = await own(LONG_SOAK);
  const r = await staged(s, { content: withAgent('1', 'agent:1') });
  await s.source(withAgent('2', 'agent:1'));
  const second = await r.phase('Complete', { not: r.first });

  await s.source(withAgent('3', 'agent:2'));
  await r.phase('Soaking', { not: second.revision, message: 'Wave canary' });
  await s.restart('SIGKILL');
  await s.idle();
  await r.phase('Soaking', { message: 'Wave canary' });
  await r.has(s.b, '2');
});

test('`soak: 0s` turns the default off', async ({ own }) => {
  const s = await own(LONG_SOAK);
  const r = await staged(s, { content: withAgent('1', 'agent:1'), soak: '0s' });
  await s.source(withAgent('2', 'agent:2'));
  await r.has(s.b, '2');
  await r.phase('Soaking', { message: 'Wave rest' });
});

test('a cluster that had lost its own valuesFrom is skipped and named, and the others are not rolled back', async ({
  s,
}) => {
  const valuesFrom = [{ kind: 'ConfigMap', name: '{{cluster.name}}-values' }];
  const values = (cluster) => s.apply(configMap(s.name(`${cluster}-values`), { site: cluster }));
  await Promise.all(['a', 'b'].map(values));
  const r = await staged(s, { rollout: { onFailure: 'Rollback', waves: [] }, spec: { valuesFrom } });
  await s.delete('ConfigMap', 'b-values');
  await s.until('SourceNotFound', { cluster: 'b' });

  await s.source(version('2'));
  await r.phase('Complete', { not: r.first });
  expect((await s.untilSet('SourceNotFound')).message).toContain(`${s.name('b')}: valuesFrom: ConfigMap`);
  await r.has(s.a, '2');
  await r.has(s.b, '1');

  // The same reason counts against a revision that brings it, and so does any failure beside the skipped cluster.
  await s.source(version('3', REFUSED));
  await r.phase('RolledBack', { message: 'Not_A_Name' });
  await s.source(version('2'));
  await values('b');
  await r.has(s.b, '2');
  await r.apply({ valuesFrom: [...valuesFrom, { kind: 'ConfigMap', name: 'nowhere' }] });
  await r.phase('RolledBack', { message: 'ConfigMap nowhere does not exist' });
});

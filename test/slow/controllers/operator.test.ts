import { expect } from 'vitest';
import { freePort } from '../../../src/sandbox/child.js';
import { test } from '../../support/fixtures.js';
import { configMap, uniqueName } from '../../support/scenario.js';

test('the controller works with every argument that the Cluster API Operator can add', async ({ own }) => {
  const [port, lease] = [await freePort(), uniqueName()];
  const ignored = [
    '--clusterresourceset.outfitter.cluster.x-k8s.io-concurrency=5',
    '--webhook-host=localhost',
    '--webhook-cert-dir=certs',
    '--webhook-port=9443',
    '--profiler-address=localhost:6060',
    '--leader-elect-renew-deadline=10s',
    '--leader-elect-retry-period=2s',
    '--feature-gates=MachinePool=true,ClusterTopology=false',
  ];
  const s = await own({
    env: { POD_NAMESPACE: 'kube-system' },
    flags: [
      '--leader-elect',
      '--fleet-namespace=kube-system',
      ...ignored,
      '--max-concurrent-reconciles=5',
      `--diagnostics-address=127.0.0.1:${port}`,
      '--insecure-diagnostics=true',
      '--leader-elect=true',
      `--leader-election-id=default/${lease}`,
      '--leader-elect-lease-duration=15s',
      '--sync-period=600s',
      '--v=2',
    ],
  });
  await s.installed([configMap('addon')]);
  expect((await s.management.get('coordination.k8s.io/v1 Lease', lease, 'default')).spec.leaseDurationSeconds).toBe(15);
  expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain('\noutfitter_leader 1\n');
  expect(s.controller.logs().match(/--[\w.-]+(?= has no effect)/g)).toEqual([
    ...ignored.map((flag) => flag.split('=')[0]),
    '--fleet-namespace',
  ]);
  expect(s.controller.errors()).toEqual([]);
});

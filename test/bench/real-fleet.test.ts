// A CNI on four real API servers, against one kubectl for each, all started at once.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { formatKubeconfig } from '../../src/sandbox/access.js';
import { standInCrd } from '../../src/sandbox/seed.js';
import { startController } from '../support/controller.js';
import { CORPUS, kubectlPath } from '../support/paths.js';
import { mustRun } from '../support/run.js';
import {
  condition,
  configMap,
  daemonSet,
  deployment,
  manifests,
  namespace,
  Scenario,
  uniqueName,
} from '../support/scenario.js';
import { median, ratio, report, startPlain, test, timed } from './support/measure.js';
import { ROUND_TRIP_MS } from './support/simulated-fleet.js';

const RUNS = 7;

function cniNamed(name) {
  const rbac = 'rbac.authorization.k8s.io';
  const rules = [{ apiGroups: [''], resources: ['nodes', 'pods'], verbs: ['get', 'list', 'watch'] }];
  const inside = { namespace: name };
  const role = (kind, part, place = {}) => {
    const [apiVersion, metadata] = [`${rbac}/v1`, { name: `${name}-${part}`, ...place }];
    const subjects = [{ kind: 'ServiceAccount', name: part, ...inside }];
    return [
      { apiVersion, kind, metadata, rules },
      {
        apiVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: rbac, kind, name: metadata.name },
        subjects,
      },
    ];
  };
  return [
    namespace(name),
    ...['Pool', 'Peer', 'Block'].map((kind) => standInCrd(`${name}.example.com`, kind, ['v1'])),
    ...['agent', 'operator', 'plugin'].flatMap((part) => [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: part, ...inside } },
      ...role('ClusterRole', part),
    ]),
    ...role('Role', 'operator', inside),
    ...['agent', 'plugin'].map((part) => configMap(part, { setting: 'value' }, inside)),
    { apiVersion: 'v1', kind: 'Service', metadata: { name: 'metrics', ...inside }, spec: { ports: [{ port: 9090 }] } },
    daemonSet('agent', undefined, inside),
    { ...deployment('operator'), metadata: { name: 'operator', ...inside } },
  ];
}

/** The server's access by way of a proxy that delays each direction, and the handshake of TCP. */
async function farAway({ info: { access } }) {
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: Number(new URL(access.url).port), noDelay: true });
    const opened = sleep(ROUND_TRIP_MS);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      const later = (act) => void opened.then(() => sleep(ROUND_TRIP_MS / 2)).then(act);
      from.on('data', (chunk) => later(() => to.write(chunk))).on('close', () => later(() => to.destroy()));
      from.on('error', () => {});
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return { ...access, url: `https://127.0.0.1:${(proxy.address() as any).port}` };
}

/** Cilium's manifest has no CRDs, and fixed names, so it is deleted between the runs. Each run gets a new Namespace. */
const CNIS = [
  { title: 'A CNI with 3 CRDs', textFor: (name) => manifests(...cniNamed(name)), agent: (name) => ['agent', name] },
  ...(CORPUS
    ? [
        {
          title: "Cilium's manifest",
          textFor: (name) =>
            readFileSync(join(CORPUS!, 'corpus/manifests/cilium.yaml'), 'utf8').replaceAll('cilium-secrets', name),
          agent: () => ['cilium', 'kube-system'],
          isDeleted: true,
        },
      ]
    : []),
];

test.for(CNIS)('$title', async ({ title, textFor, agent, isDeleted }: any, { sandbox, management }) => {
  const servers = await Promise.all(['a', 'b', 'c', 'd'].map((name) => startPlain(sandbox, name)));
  const accesses = await Promise.all(servers.map(farAway));
  const controller = await startController(management.info.access, {
    flags: ['--log-level=info'],
    program: process.env.OUTFITTER_BENCH_PROGRAM,
  });
  onTestFinished(() => controller.stop());
  const kubectl = await kubectlPath();
  const withKubectl = (name) => {
    const input = textFor(name);
    const applyTo = (access, index) => {
      const file = join(sandbox.folder, `far-${index}`);
      writeFileSync(file, formatKubeconfig(access));
      return mustRun(
        kubectl,
        ['apply', '--server-side', '-f', '-', `--kubeconfig=${file}`, `--cache-dir=${file}-${name}`],
        { input },
      );
    };
    return timed(() => Promise.all(accesses.map(applyTo)));
  };
  const withOutfitter = async (name) => {
    const s = new Scenario(management, 'default');
    await Promise.all([s.source(textFor(name)), ...accesses.map((access, index) => s.cluster(`${index}`, { access }))]);
    const isApplied = (binding) => condition(binding, 'Applied')?.status === 'True';
    const bindings = () =>
      management.list('AddonBinding', 'default', `outfitter.cluster.x-k8s.io/set-name=${s.name('set')}`);
    const time = await timed(
      () => s.set(),
      async () => (await sleep(15, await bindings())).filter(isApplied).length === servers.length,
    );
    for (const index of accesses.keys()) await s.delete('Cluster', `${index}`);
    return time;
  };
  const remove = async ({ info }, name) => {
    const flags = [`--kubeconfig=${info.kubeconfigFile}`, `--cache-dir=${info.kubeconfigFile}-cache`, '--wait=false'];
    await mustRun(kubectl, ['delete', '-f', '-', ...flags], { input: textFor(name) });
    await mustRun(kubectl, ['delete', 'secret', '--all', '--namespace=kube-system', ...flags]);
  };
  const times = new Map([withKubectl, withOutfitter].map((install) => [install, [] as number[]]));
  for (let run = 0; run < RUNS; run++) {
    for (const [install, taken] of times) {
      const name = uniqueName();
      // The servers go on working for a while after each new CRD.
      await sleep(3000);
      taken.push(await install(name));
      for (const server of servers) expect(await server.get('DaemonSet', ...agent(name))).toBeDefined();
      if (isDeleted) await Promise.all(servers.map((server) => remove(server, name)));
    }
  }
  report(
    `${title} on 4 real API servers / kubectl`,
    ratio(median(times.get(withOutfitter)), median(times.get(withKubectl))),
  );
});

// Random edits to a set with a Manual wave. Before each, `diff` says which cluster changes now and which later. After it,
// `status`, the web view's model and the controller must say the same of every cluster.
import { expect } from 'vitest';
import { buildFleetView } from '../../../src/web/fleet-view.js';
import { FleetReader } from '../../../src/workspace/fleet-reader.js';
import { approval } from '../../support/approvals.js';
import { useChart } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { inTier, MANUAL } from '../../support/environments.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { seeded, seeds } from '../../support/random.js';
import { condition, configMap, eventually, manifests } from '../../support/scenario.js';

const STEPS = 6;
const CHART = {
  'templates/addon.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: addon}
data: {chart: "{{ .Chart.Version }}", shared: "{{ .Values.shared }}", layer: "{{ .Values.layer }}", own: "{{ .Values.own }}"}`,
};

test.skipIf(!HELM[4]).for(seeds(3))(
  'diff says when, and all views agree, in sequence %i',
  { timeout: 400_000 },
  async (seed, { own, remotes }) => {
    const { pick } = seeded(`agreement ${seed}`);
    const s = await own();
    const servers = { [s.name('a')]: s.a, [s.name('b')]: s.b };
    const chart = await remotes.publish(CHART);
    for (const version of ['1.1.0', '1.2.0']) await remotes.publish(CHART, { version });
    const inputs = { chart: 0, shared: 0, canary: 0, production: 0, own: 0 };
    const ownValues = () => configMap(s.name('own'), { own: `${inputs.own}` });
    const spec = () => ({
      rollout: MANUAL,
      valuesFrom: [{ kind: 'ConfigMap', name: s.name('own') }],
      values: { chartValues: { app: { shared: inputs.shared } } },
      layers: ['canary', 'production'].map((tier) =>
        inTier(tier, { values: { chartValues: { app: { layer: inputs[tier] } } } }),
      ),
    });
    await Promise.all([s.apply(ownValues()), s.cluster('a', { labels: { tier: 'canary' } }), s.cluster('b')]);
    await useChart(s, remotes, chart, { valuesTemplate: 'own: {{values.own}}' }, spec());
    await s.untilSet('Ready');

    const running = async () =>
      Object.fromEntries(
        await Promise.all(Object.entries(servers).map(async ([name, server]) => [name, await s.data('addon', server)])),
      );
    const settled = async (expected) => {
      await eventually(async () => {
        const { metadata, status } = await s.get('ClusterResourceSet', 'set');
        expect([status.observedGeneration, await running()]).toEqual([metadata.generation, expected]);
        expect(status.rollout.phase).toMatch(/Complete|WaitingForApproval/);
      });
      await s.idle();
      expect(await running()).toEqual(expected);
      return (await s.get('ClusterResourceSet', 'set')).status;
    };
    const withChanges = (before, groups) => {
      const after = structuredClone(before);
      for (const { clusters, changes } of groups)
        for (const { path, lines } of changes.flatMap(({ fields }) => fields))
          for (const cluster of clusters) after[cluster][path.replace('data.', '')] = lines.at(-1).slice(2);
      return after;
    };

    for (let step = 0; step < STEPS; step++) {
      for (const name of [pick(Object.keys(inputs)), pick(Object.keys(inputs))]) inputs[name] = pick([0, 1, 2]);
      const { apiVersion, kind, metadata, spec: live } = await s.get('ClusterResourceSet', 'set');
      const resources = [
        { ...live.resources[0], chart: { ...live.resources[0].chart, version: `1.${inputs.chart}.0` } },
      ];
      const files = [
        { apiVersion, kind, metadata: { name: metadata.name }, spec: { ...live, ...spec(), resources } },
        ownValues(),
      ];
      const [{ groups }] = JSON.parse(
        (await commandIn(s, ['diff', '-f', '-', '-o', 'json'], { input: manifests(...files) })).stdout,
      ).sets;
      const awaitsPerson = ({ after }) => after?.includes('approved');
      const beforeApproval = withChanges(
        await running(),
        groups.filter((group) => !awaitsPerson(group)),
      );
      await s.apply(files);
      const status = await settled(beforeApproval);
      if (groups.some(awaitsPerson)) expect(status.approvals).toHaveLength(1);
      if (status.approvals && pick([true, false])) {
        await approval(s, status.approvals[0].id);
        await settled(withChanges(beforeApproval, groups.filter(awaitsPerson)));
      }

      await eventually(async () => {
        const contents = await running();
        const { installations } = JSON.parse((await commandIn(s, ['status', '-o', 'json'])).stdout);
        const { rows } = buildFleetView(
          (await FleetReader.open(s.management.client, [], Date.now)).objects,
          s.namespace,
        );
        for (const short of ['a', 'b']) {
          const name = s.name(short);
          const [binding] = await s.bindings({ cluster: short });
          const { reason } = condition(binding);
          const expected = {
            state: reason === 'Applied' ? 'ready' : 'waiting',
            reason,
            revision: binding.status.appliedRevision,
          };
          const versions = [{ version: contents[name].chart }];
          expect(installations.find(({ cluster }) => cluster === name)).toMatchObject({
            ...expected,
            resources: versions,
          });
          expect(Object.values(rows.find(({ key }) => key.endsWith(name))!.cells)).toMatchObject([
            { ...expected, versions },
          ]);
        }
      });
    }
    await s.deleteClusters();
  },
);

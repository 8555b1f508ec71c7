import { expect, test } from 'vitest';
import { buildFleetHistory } from '../../../src/web/fleet-history.js';
import { buildFleetView } from '../../../src/web/fleet-view.js';
import { filterRows } from '../../../src/web/page/filters.js';
import { standInFleet } from '../../support/stand-in-fleet.js';

const { rows, overview } = buildFleetView(standInFleet(12), undefined);

test.for([
  [{ q: 'tier=canary' }, [0, 10]],
  [{ q: 'tier==canary, region!=ams' }, [10]],
  [{ q: 'tier=can' }, []],
  [{ q: 'cilium@1.19' }, [0, 10]],
  [{ q: 'cilium@v1.19.0' }, [0, 10]],
  [{ q: 'cilium@1.1' }, []],
  [{ q: 'UNHEALTHY' }, [5]],
  [{ q: 'FRA' }, [1, 6, 8]],
  [{ q: 'region=ams' }, [5, 0, 7]],
  [{ set: 'fleet/metallb' }, [7, 3, 11]],
  [{ set: 'fleet/cilium', wave: 'canary' }, [0, 10]],
  // Every cluster has external-dns at that version.
  [{ addon: 'cilium', version: '1.19.0' }, [0, 10]],
  [{ cause: overview.causes[0]!.id }, [5]],
  [{ cause: 'resolved' }, []],
])('the filters %j leave the clusters %j, failing ones first', ([filters, expected]: any) => {
  expect(filterRows(rows, overview.affected, filters).map(({ key }) => Number(key.split('-').at(-1)))).toEqual(
    expected,
  );
});

test("a cause keeps its id when its first cluster recovers, though the next one's message has another address", () => {
  const objects = standInFleet(130);
  const unreachable = () =>
    buildFleetView(objects, undefined).overview.causes.find(({ reason }) => reason === 'ClusterUnreachable')!;
  const before = unreachable();
  objects.clusters = objects.clusters.filter(({ metadata }) => `fleet/${metadata.name}` !== before.clusters[0]);
  expect(unreachable()).toMatchObject({ id: before.id, message: expect.not.stringContaining(before.message) });
});

test("the history merges one change across clusters, and never a cluster's own", () => {
  const { bindings } = standInFleet(30);
  const { history } = bindings[0].status;
  history.push({ ...history[1], time: new Date().toISOString() });
  const { changes } = buildFleetHistory({ bindings }, { sets: ['fleet/cilium'] });
  expect(changes.map(({ reason, clusterCount, clusters }) => [reason, clusterCount, clusters.length])).toEqual([
    ['NewRevision', 1, 1],
    ['NewRevision', 3, 3],
    ['Install', 30, 20],
  ]);
});

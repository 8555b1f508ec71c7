import { keyOf, nameOf } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import type { FleetIndex } from '../../fleet/fleet-index.js';
import { rivalOf } from '../../fleet/role-clashes.js';
import { FOUNDATION_ROLES, rolesOf } from '../../fleet/roles.js';
import { sameJson } from '../../lib/json.js';
import type { Path } from '../../manifests/yaml/reader.js';

/** Warnings about a set's roles, and about its dependencies on roles. */
export function roleWarnings(fleet: FleetIndex, set: ResourceSet): { path: Path; message: string }[] {
  const all = fleet.sets.all();
  const selectorsOf = ({ metadata, spec }: ResourceSet): unknown[] => [
    metadata.namespace,
    spec.clusterSelector,
    spec.namespaceSelector,
  ];
  const twins = set.spec.clusterSelector ? all.filter((other) => sameJson(selectorsOf(other), selectorsOf(set))) : [];
  const clusters = fleet
    .membersOf(nameOf(set))
    .flatMap(({ key }) => fleet.clusters.all().find(({ metadata }) => keyOf(metadata) === key) ?? []);
  const [clash] =
    clusters.length > 0
      ? clusters.flatMap(
          (cluster) =>
            rivalOf(
              set,
              fleet.setsOn(cluster).map((one) => one.set),
              cluster,
            ) ?? [],
        )
      : [rivalOf(set, twins)];
  // The chart's sets have the foundation roles, and are seldom in the files.
  const unknown = (set.spec.dependsOn ?? []).flatMap(({ provides: role }, index) =>
    role && !FOUNDATION_ROLES.includes(role) && !all.some((other) => rolesOf(other).includes(role))
      ? { path: ['spec', 'dependsOn', index], message: `no set in the files provides ${role}` }
      : [],
  );
  if (!clash) return unknown;
  const message = `${clash.rival.metadata.name} also provides ${clash.role} on the same clusters, so only one of the two is installed`;
  const field = set.spec.provides?.includes(clash.role) ? 'provides' : 'resources';
  return [{ path: ['spec', field], message }, ...unknown];
}

/** The sets in the files with a role, if there is only one: with several, it depends on the cluster which one counts. */
export function soleProviderOf(fleet: FleetIndex, role: string): ResourceSet[] {
  const providers = fleet.sets.all().filter((set) => rolesOf(set).includes(role));
  return providers.length === 1 ? providers : [];
}

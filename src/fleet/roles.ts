// A set's roles: those in its `provides`, and those that it inherits from its add-ons.
import type { Binding } from '../api/binding.js';
import type { ResourceSet } from '../api/set.js';
import type { AddonRoles } from '../revisions/reader.js';

/** What the nodes and the load balancers need. Sets with these roles are guarded by default, and uninstalled last. */
export const FOUNDATION_ROLES: readonly string[] = ['cni', 'cloud-provider'];

/** The roles as the set's status reports them. Code that installs or deletes uses `currentRoles`, since a status may lag. */
export function reportedRoles({ spec, status }: ResourceSet): string[] {
  return distinct([...(spec.provides ?? []), ...(status?.inheritedRoles ?? [])]);
}

/** The roles as the catalogs have them now. The status stands in for an add-on that cannot be read. */
export function currentRoles({ spec, status }: ResourceSet, addons: readonly AddonRoles[]): string[] {
  const inherited = addons.flatMap(({ roles }) => roles ?? status?.inheritedRoles ?? []);
  return distinct([...(spec.provides ?? []), ...inherited]);
}

export function includesFoundation(roles: readonly string[]): boolean {
  return roles.some((role) => FOUNDATION_ROLES.includes(role));
}

/** Whether the set is a CNI or a cloud provider. A set counts as such while its add-ons' roles are not known. */
export function isFoundationSet(set: ResourceSet): boolean {
  return includesFoundation(reportedRoles(set)) || (hasAddon(set) && set.status?.inheritedRoles === undefined);
}

/** Whether the set would be a CNI or a cloud provider if its status were out of date. */
export function mayBeFoundationSet(set: ResourceSet): boolean {
  return includesFoundation(reportedRoles(set)) || hasAddon(set);
}

/**
 * The set's next `status.inheritedRoles`. A role outlasts an add-on that cannot be read, and an add-on that has left the set
 * while a cluster may still run it. `revision` is the set's newest, if that is known.
 */
export function nextInheritedRoles(
  set: ResourceSet,
  addons: readonly AddonRoles[],
  bindings: readonly Binding[],
  revision: string | undefined,
): string[] | undefined {
  const before = set.status?.inheritedRoles;
  const isUnread = addons.some(({ roles }) => roles === undefined);
  if (isUnread && !before) return undefined;
  const isBehind = bindings.some(({ status }) => revision === undefined || status?.appliedRevision !== revision);
  const lasting = isUnread || isBehind ? (before ?? []) : [];
  const current = addons.flatMap(({ roles = [] }) => roles);
  const inherited = distinct([...current, ...lasting]).sort();
  return addons.length > 0 || inherited.length > 0 ? inherited : undefined;
}

export function withInheritedRoles(set: ResourceSet, inheritedRoles: string[] | undefined): ResourceSet {
  return { ...set, status: { ...set.status, inheritedRoles } };
}

function hasAddon({ spec }: ResourceSet): boolean {
  return spec.resources.some(({ kind }) => kind === 'Addon');
}

function distinct(roles: readonly string[]): string[] {
  return [...new Set(roles)];
}

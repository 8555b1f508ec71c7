import type { WrittenName } from '../conversion.js';
import { targetClusterOf, type Installer } from './objects.js';

/** Where an installer's set goes. */
export interface Destination {
  /** The Cluster's namespace, and so the set's. */
  namespace?: string;
  cluster?: string;
  /** Flux's object is on the management cluster, so the set can use what it refers to in the same namespace. */
  isBesideFlux: boolean;
}

/** `fluxCluster` is the Cluster that Flux itself runs on, if the user has named it. */
export function findDestination(installer: Installer, fluxCluster: WrittenName | undefined): Destination {
  return destinationAt(targetClusterOf(installer), installer.home === undefined, fluxCluster);
}

/** `home` names a Cluster as `LocatedObject.home` does. */
export function destinationAt(
  home: string | undefined,
  isBesideFlux: boolean,
  fluxCluster: WrittenName | undefined,
): Destination {
  if (home === undefined) return { namespace: fluxCluster?.namespace, cluster: fluxCluster?.name, isBesideFlux: false };
  const [namespace, cluster] = home.split('/');
  return { namespace: namespace || undefined, cluster, isBesideFlux };
}

/**
 * Chooses names for objects that come from many namespaces and clusters into one namespace. The name of an object from
 * a cluster's own Flux starts with the Cluster's name, so that the next cluster's object does not replace it.
 */
export class NameAllocator {
  private readonly allocated = new Map<string, string>();
  private readonly taken = new Set<string>();

  reserve(kind: string, { name, namespace }: WrittenName): void {
    this.taken.add(`${kind} ${namespace} ${name}`);
  }

  /** The name of the object of `kind` that stands for `original`. It is the same on each call. */
  allocate(
    kind: string,
    original: WrittenName & { kind: string },
    { namespace, cluster, isBesideFlux }: Destination,
  ): string {
    const prefix = cluster && !isBesideFlux ? `${cluster}-` : '';
    const key = [kind, namespace, prefix, original.kind, original.namespace, original.name].join(' ');
    const known = this.allocated.get(key);
    if (known) return known;
    const isFree = (name: string): boolean => !this.taken.has(`${kind} ${namespace} ${name}`);
    const candidates = [original.name];
    if (original.namespace && original.namespace !== original.name) {
      candidates.push(`${original.namespace}-${original.name}`);
    }
    candidates.push(`${original.name}-${original.kind.toLowerCase()}`);
    const numbered = `${prefix}${original.name}-${this.allocated.size}`;
    const name = candidates.map((candidate) => prefix + candidate).find(isFree) ?? numbered;
    this.reserve(kind, { name, namespace });
    this.allocated.set(key, name);
    return name;
  }
}

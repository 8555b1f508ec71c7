// What users have asked for, and so what must be on each cluster and what must never be deleted.
import { configMap, daemonSet } from '../scenario.js';

export const CLUSTERS = ['a', 'b'];

/** `found` was on the clusters before any set. */
export const POOL = ['one', 'two', 'three', 'agent', 'found'];

export const kindOf = (name) => (name === 'agent' ? 'DaemonSet' : 'ConfigMap');

/** Each version has a key or a container of its own, so that one left over from another version shows. */
export function objectOf(name, version) {
  if (name !== 'agent') return configMap(name, { version: `${version}`, [`only-in-${version}`]: 'yes' });
  const agent = daemonSet(name);
  agent.spec.template.spec.containers = [{ name: `agent-${version}`, image: `agent:${version}` }];
  return agent;
}

export function contentOf(object) {
  if (!object?.spec) return object && { ...object.data, theirs: undefined };
  return object.spec.template.spec.containers.map(({ name, image }) => ({ name, image }));
}

/** One pruning set, under whatever name it has now, with its inputs. */
export class Addon {
  set: string | undefined;
  broken = false;
  mistyped = false;
  /** The inputs that are empty now, and those that have been since the fleet was last at rest. */
  empty = new Set<string>();
  emptied = new Set<string>();
  /** Since then the set has been on both clusters under one name, and nothing of it has been approved. */
  steady = false;
  /** What it has wanted all that time. */
  steadyObjects = new Set<string>();

  /** `objects` has the versions that its first source last gave, by name. */
  constructor(
    public name,
    public objects,
    public spec = {},
  ) {}

  /** With the object of its second source, and the one that a value switches on. */
  get all() {
    return { ...this.objects, [`${this.name}-second`]: 1, [`${this.name}-values`]: 1 };
  }

  /** What no mistake may cost: a mistake holds a deletion only while the set stays on all of its clusters. */
  get safe() {
    const isLost = (object) =>
      (this.mistyped && !(this.steady && this.steadyObjects.has(object))) ||
      (!this.steady && [...this.emptied].some((input) => object === `${this.name}-${input}`));
    return Object.keys(this.all).filter((object) => !isLost(object));
  }
}

export class Desired {
  labelled = { a: true, b: true };
  /** The value of the set with a chart, if there is one, and the version in the set that never leaves a cluster. */
  level: number | undefined;
  anchor = 1;
  /** The sets that are not `addons` have been deleted. */
  isOver = false;
  /** As `cluster/name`: what has been unwanted at some time since the fleet was last at rest. */
  excused = new Set<string>();

  constructor(public addons: Addon[]) {}

  on(cluster) {
    return this.addons.filter(({ set }) => set && this.labelled[cluster]);
  }

  hasChart(cluster) {
    return this.level !== undefined && this.labelled[cluster] && !this.isOver;
  }

  /** The versions in which the sets want each object on a cluster, once every mistake is undone. */
  wanted(cluster) {
    const wanted = new Map<string, number[]>();
    for (const [name, version] of this.on(cluster).flatMap(({ all }) => Object.entries<number>(all)))
      wanted.set(name, [...(wanted.get(name) ?? []), version]);
    return wanted;
  }

  /** For after each step. */
  excuse() {
    for (const addon of this.addons)
      addon.steadyObjects = new Set([...addon.steadyObjects].filter((name) => name in addon.all));
    const names = [...POOL, ...this.addons.flatMap(({ name }) => [name, `${name}-second`, `${name}-values`])];
    for (const cluster of CLUSTERS) {
      const safe = new Set(['found', ...this.on(cluster).flatMap((addon) => addon.safe)]);
      for (const name of names) if (!safe.has(name)) this.excused.add(`${cluster}/${name}`);
      if (!this.hasChart(cluster))
        for (const name of ['settings', 'hook-leaving']) this.excused.add(`${cluster}/${name}`);
      // A hook of an earlier run makes way for the next.
      this.excused.add(`${cluster}/hook-done`);
    }
  }

  cameToRest() {
    for (const addon of this.addons) {
      addon.steady = addon.set !== undefined && CLUSTERS.every((cluster) => this.labelled[cluster]);
      addon.steadyObjects = new Set(Object.keys(addon.all));
      addon.emptied.clear();
    }
    this.excused.clear();
    this.excuse();
  }
}

import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import { sameJson } from '../lib/json.js';
import { MultiMap } from '../lib/multi-map.js';

export interface StoreEvent<T> {
  /** `after`, or `before` for a deletion. */
  object: T;
  before?: T;
  after?: T;
  /** Whether the change is a write of ours. */
  own: boolean;
}

/** The objects of one kind, by name and by indexes. */
export class Store<T extends KubeObject> {
  protected readonly objects = new Map<string, T>();
  private readonly indexes: { groupOf: (object: T) => string; groups: MultiMap<T> }[] = [];
  private readonly listeners: ((change: StoreEvent<T>) => void)[] = [];

  /** Of two objects with one name, the later wins. */
  constructor(objects: readonly T[] = []) {
    for (const object of objects) this.objects.set(keyOf(object.metadata), object);
  }

  get size(): number {
    return this.objects.size;
  }

  get(name: NamespacedName): T | undefined {
    return this.objects.get(keyOf(name));
  }

  all(): T[] {
    return [...this.objects.values()];
  }

  /** Adds an index, and returns its lookup. */
  index(groupOf: (object: T) => string): (group: string) => T[] {
    const groups = new MultiMap<T>();
    for (const [key, object] of this.objects) groups.set(groupOf(object), key, object);
    this.indexes.push({ groupOf, groups });
    return (group) => groups.values(group);
  }

  onChange(listener: (change: StoreEvent<T>) => void): void {
    this.listeners.push(listener);
  }

  /** Tells the listeners of an object as if it were new. */
  announce(name: NamespacedName): void {
    const object = this.get(name);
    if (object) for (const listener of this.listeners) listener({ object, after: object, own: false });
  }

  protected store(key: string, after: T | undefined, own: boolean): void {
    const before = this.objects.get(key);
    const sameVersion = before?.metadata.resourceVersion === after?.metadata.resourceVersion;
    if (!sameVersion || before?.metadata.uid !== after?.metadata.uid) this.put(key, after, own);
  }

  protected put(key: string, after: T | undefined, own: boolean): void {
    const before = this.objects.get(key);
    const object = after ?? before;
    if (!object) return;
    if (after) this.objects.set(key, after);
    else this.objects.delete(key);
    for (const { groupOf, groups } of this.indexes) {
      if (before) groups.delete(groupOf(before), key);
      if (after) groups.set(groupOf(after), key, after);
    }
    for (const listener of this.listeners) listener({ object, before, after, own });
  }
}

export function onlyStatusChanged({ before, after }: Partial<StoreEvent<KubeObject & { spec?: object }>>): boolean {
  if (!before || !after) return false;
  return sameJson(
    [{ ...before.metadata, resourceVersion: '' }, before.spec],
    [{ ...after.metadata, resourceVersion: '' }, after.spec],
  );
}

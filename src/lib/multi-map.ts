/** A map of maps. A group is removed with its last value. */
export class MultiMap<T> {
  private readonly groups = new Map<string, Map<string, T>>();

  set(group: string, key: string, value: T): void {
    this.groups.set(group, (this.groups.get(group) ?? new Map<string, T>()).set(key, value));
  }

  delete(group: string, key: string): void {
    const members = this.groups.get(group);
    if (members?.delete(key) && members.size === 0) this.groups.delete(group);
  }

  entries(group: string): [string, T][] {
    return [...(this.groups.get(group) ?? [])];
  }

  values(group: string): T[] {
    return [...(this.groups.get(group)?.values() ?? [])];
  }
}

import { diffArrays } from 'diff';
import { isJsonObject, sameJson, stringAt, valueAt, type Json } from '../lib/json.js';
import { displayYaml } from '../manifests/yaml/writer.js';
import { masked, maskedLine, type Mask } from '../workspace/masks.js';

/** One changed field of an object. Each line starts with `-` or `+`. */
export interface FieldChange {
  /** Such as `spec.containers[agent].image`. Empty for the whole object. */
  path: string;
  lines: string[];
}

/** A diff by field. It has no context lines, since those differ between clusters that get the same change. */
export function fieldChanges(before: Json | undefined, after: Json | undefined, mask: Mask, path = ''): FieldChange[] {
  if (sameJson(before, after)) return [];
  if (isJsonObject(before) && isJsonObject(after)) {
    return Object.keys({ ...before, ...after })
      .sort()
      .flatMap((key) => {
        const step = /^[A-Za-z]\w*$/.test(key) ? `${path && '.'}${mask.key(key)}` : `[${mask.key(key)}]`;
        return fieldChanges(valueAt(before, key), valueAt(after, key), mask, path + step);
      });
  }
  const pairs = Array.isArray(before) && Array.isArray(after) ? pairItems(before, after) : undefined;
  if (pairs) return pairs.flatMap(([label, a, b]) => fieldChanges(a, b, mask, `${path}[${maskedLabel(label, mask)}]`));
  const isText = [before, after].every((side) => side === undefined || typeof side === 'string');
  const linesOf = (side: Json | undefined): string[] => {
    if (side === undefined) return [];
    return typeof side === 'string' && isText
      ? side.replace(/\n$/, '').split('\n')
      : displayYaml(masked(side, mask)).trimEnd().split('\n');
  };
  const [old, current] = [linesOf(before), linesOf(after)];
  const changed = diffArrays(old, current, { timeout: 2000 })?.filter(({ added, removed }) => added || removed) ?? [];
  const format = (sign: string, lines: string[]): string[] =>
    lines.map((line) => `${sign} ${isText ? maskedLine(line, mask) : line}`);
  // No line differs if the change is masked on both sides, or is only a final newline. Show both sides then.
  if (changed.length === 0) return [{ path, lines: [...format('-', old), ...format('+', current)] }];
  return [{ path, lines: changed.flatMap(({ added, value }) => format(added ? '+' : '-', value)) }];
}

/** Pairs list items by name if all have one and keep their order, or by index if they are maps of equal number. */
function pairItems(before: Json[], after: Json[]): [string | number, Json | undefined, Json | undefined][] | undefined {
  const byName = (items: Json[]): Map<string, Json> =>
    new Map(items.flatMap((item) => (stringAt(item, 'name') ? [[stringAt(item, 'name') ?? '', item] as const] : [])));
  const [old, current] = [byName(before), byName(after)];
  const isInOrder = sameJson(
    [...old.keys()].filter((name) => current.has(name)),
    [...current.keys()].filter((name) => old.has(name)),
  );
  if (old.size === before.length && current.size === after.length) {
    return isInOrder
      ? [...new Set([...old.keys(), ...current.keys()])].map((name) => [name, old.get(name), current.get(name)])
      : undefined;
  }
  return before.length === after.length && after.every(isJsonObject)
    ? after.map((item, index) => [index, before[index], item])
    : undefined;
}

function maskedLabel(label: string | number, mask: Mask): string {
  return typeof label === 'number' ? `${label}` : maskedLine(label, mask);
}

/** With no dry run to compare with, the server's defaults must not look like removals. So only what is wanted is compared. */
export function withFieldsOf(wanted: Json | undefined, live: Json): Json {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    const named = (name: string | undefined): Json | undefined =>
      wanted.find((item) => stringAt(item, 'name') === name);
    return live.map((item, index) =>
      withFieldsOf(stringAt(item, 'name') ? named(stringAt(item, 'name')) : wanted[index], item),
    );
  }
  if (!isJsonObject(wanted) || !isJsonObject(live)) return live;
  const shared = Object.entries(live).filter(([key]) => Object.hasOwn(wanted, key));
  return Object.fromEntries(shared.map(([key, item]) => [key, withFieldsOf(wanted[key], item)]));
}

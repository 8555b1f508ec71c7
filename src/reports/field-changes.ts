import { diffArrays } from 'diff';
import { isJsonObject, sameJson, stringAt, valueAt, type Json } from '../lib/json.js';
import { displayYaml } from '../manifests/yaml/writer.js';
import { maskLine, maskValue, type Mask } from '../workspace/masks.js';

/** One changed field of an object. Each line starts with `-` or `+`. */
export interface FieldChange {
  /** Such as `spec.containers[agent].image`. Empty for the whole object. */
  path: string;
  lines: string[];
}

/** The two sides of one list item, with the name or the index that matched them. */
interface ItemPair {
  label: string | number;
  before: Json | undefined;
  after: Json | undefined;
}

const PLAIN_KEY = /^[A-Za-z]\w*$/;
const DIFF_TIMEOUT_MS = 2000;

/** A diff by field. It has no context lines, since those differ between clusters that get the same change. */
export function diffFields(before: Json | undefined, after: Json | undefined, mask: Mask, path = ''): FieldChange[] {
  if (sameJson(before, after)) return [];
  if (isJsonObject(before) && isJsonObject(after)) {
    const keys = Object.keys({ ...before, ...after }).sort();
    return keys.flatMap((key) =>
      diffFields(valueAt(before, key), valueAt(after, key), mask, pathToKey(path, key, mask)),
    );
  }
  const pairs = Array.isArray(before) && Array.isArray(after) ? pairItems(before, after) : undefined;
  if (pairs)
    return pairs.flatMap((pair) => diffFields(pair.before, pair.after, mask, pathToItem(path, pair.label, mask)));
  return [{ path, lines: diffLines(before, after, mask) }];
}

function pathToKey(parent: string, key: string, mask: Mask): string {
  const shownKey = mask.key(key);
  if (!PLAIN_KEY.test(key)) return `${parent}[${shownKey}]`;
  return parent ? `${parent}.${shownKey}` : shownKey;
}

function pathToItem(parent: string, label: string | number, mask: Mask): string {
  return `${parent}[${typeof label === 'number' ? label : maskLine(label, mask)}]`;
}

/**
 * Compares two values line by line. Texts are masked after the comparison. Anything else is compared as masked YAML.
 */
function diffLines(before: Json | undefined, after: Json | undefined, mask: Mask): string[] {
  const isText = [before, after].every((side) => side === undefined || typeof side === 'string');
  const toLines = (side: Json | undefined): string[] => {
    if (side === undefined) return [];
    if (isText && typeof side === 'string') return side.replace(/\n$/, '').split('\n');
    return displayYaml(maskValue(side, mask)).trimEnd().split('\n');
  };
  const withSign = (sign: string, lines: string[]): string[] =>
    lines.map((line) => `${sign} ${isText ? maskLine(line, mask) : line}`);

  const oldLines = toLines(before);
  const newLines = toLines(after);
  const runs = diffArrays(oldLines, newLines, { timeout: DIFF_TIMEOUT_MS }) ?? [];
  const changedRuns = runs.filter(({ added, removed }) => added || removed);
  // No line differs if the change is masked on both sides, or is only a final newline. Show both sides then.
  if (changedRuns.length === 0) return [...withSign('-', oldLines), ...withSign('+', newLines)];
  return changedRuns.flatMap(({ added, value }) => withSign(added ? '+' : '-', value));
}

/**
 * Pairs list items by name if each has its own, or else by index if the lists are equally long lists of maps.
 * Undefined means that the lists must be compared whole.
 */
function pairItems(before: Json[], after: Json[]): ItemPair[] | undefined {
  const oldItems = itemsByName(before);
  const newItems = itemsByName(after);
  if (oldItems.size === before.length && newItems.size === after.length) return pairByName(oldItems, newItems);
  if (before.length !== after.length || !after.every(isJsonObject)) return undefined;
  return after.map((item, index) => ({ label: index, before: before[index], after: item }));
}

function itemsByName(items: Json[]): Map<string, Json> {
  const named = new Map<string, Json>();
  for (const item of items) {
    const name = stringAt(item, 'name');
    if (name) named.set(name, item);
  }
  return named;
}

/** Undefined if the items have changed their order, which pairs would not show. */
function pairByName(before: Map<string, Json>, after: Map<string, Json>): ItemPair[] | undefined {
  const oldOrder = [...before.keys()].filter((name) => after.has(name));
  const newOrder = [...after.keys()].filter((name) => before.has(name));
  if (!sameJson(oldOrder, newOrder)) return undefined;
  const names = new Set([...before.keys(), ...after.keys()]);
  return [...names].map((name) => ({ label: name, before: before.get(name), after: after.get(name) }));
}

/**
 * Cuts `live` down to the fields that `wanted` has. This is for a diff with no dry run to compare with, in which the
 * server's defaults would otherwise look like removals.
 */
export function limitToWantedFields(wanted: Json | undefined, live: Json): Json {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    return live.map((liveItem, index) => {
      const name = stringAt(liveItem, 'name');
      const wantedItem = name ? wanted.find((item) => stringAt(item, 'name') === name) : wanted[index];
      return limitToWantedFields(wantedItem, liveItem);
    });
  }
  if (!isJsonObject(wanted) || !isJsonObject(live)) return live;
  const shared = Object.entries(live).filter(([key]) => Object.hasOwn(wanted, key));
  return Object.fromEntries(shared.map(([key, item]) => [key, limitToWantedFields(wanted[key], item)]));
}

// Groups the problems of many clusters by cause, so that a fleet with one fault gets one line and one message.
import { digestOf, sha256 } from '../lib/json.js';

/** The clusters and sets that report the same problem. */
export interface ProblemGroup {
  reason: string;
  /** The first cluster's message. */
  message: string;
  /** Whether the other clusters' messages differ from it in names, addresses or counts. */
  varies: boolean;
  clusters: string[];
  sets: string[];
}

/** A problem of one set on one cluster. */
export interface ProblemOccurrence {
  reason: string;
  message: string;
  cluster: string;
  set: string;
}

/** Groups the problems that differ only in a cluster's name, addresses and counts. The largest group comes first. */
export function groupProblems(occurrences: readonly ProblemOccurrence[]): ProblemGroup[] {
  const groups = new Map<string, ProblemGroup>();
  for (const { reason, message, cluster, set } of occurrences) {
    const key = groupingKey({ reason, message, cluster });
    const group = groups.get(key) ?? { reason, message, varies: false, clusters: [], sets: [] };
    groups.set(key, group);
    group.varies ||= message !== group.message;
    group.clusters.push(cluster);
    group.sets.push(set);
  }
  return [...groups.values()]
    .map((group) => ({ ...group, clusters: [...new Set(group.clusters)], sets: [...new Set(group.sets)] }))
    .sort((a, b) => b.clusters.length - a.clusters.length);
}

/** A cause that has been seen, and the clusters that have had it and have not been well since. */
export interface KnownCause {
  id: string;
  /** A digest of its latest text. */
  text: string;
  clusters: string[];
  /** Absent if all causes are of one set. */
  sets?: string[];
}

export interface FollowedCauses {
  known: KnownCause[];
  /** `isNew`: neither its text nor any of its clusters belongs to a known cause. */
  groups: (ProblemGroup & { id: string; isNew: boolean })[];
}

/**
 * Gives each group the id of the known cause that it continues: the one with its text, or else one with some of its
 * clusters. So a cause keeps its id when its message or its reason changes. It ends when none of its clusters is unwell.
 */
export function followCauses(
  before: readonly KnownCause[],
  groups: readonly ProblemGroup[],
  isUnwell: (cluster: string, sets?: string[]) => boolean,
): FollowedCauses {
  const known = new Map(
    before.map((cause) => [
      cause.id,
      { ...cause, clusters: cause.clusters.filter((cluster) => isUnwell(cluster, cause.sets)) },
    ]),
  );
  const texts = groups.map(digestCause);
  // A cause whose text is still there is not given to another group.
  const taken = new Set(before.filter(({ text }) => texts.includes(text)).map(({ id }) => id));
  const followed = groups.map((group, index) => {
    const text = texts[index] ?? '';
    const clusters = new Set(group.clusters);
    const same = before.find((cause) => cause.text === text);
    const related = before.filter(
      (cause) => sharesSet(cause, group) && cause.clusters.some((cluster) => clusters.has(cluster)),
    );
    const id =
      same?.id ??
      related.find((cause) => !taken.has(cause.id))?.id ??
      (known.has(text) ? digestOf([text, before]).slice(0, 10) : text);
    taken.add(id);
    known.set(id, {
      id,
      text,
      sets: group.sets,
      clusters: [...new Set([...(known.get(id)?.clusters ?? []), ...clusters])],
    });
    return { ...group, id, isNew: !same && related.length === 0 };
  });
  return { known: [...known.values()].filter(({ clusters }) => clusters.length > 0), groups: followed };
}

function sharesSet({ sets }: KnownCause, group: ProblemGroup): boolean {
  return sets?.some((set) => group.sets.includes(set)) ?? true;
}

export function digestCause(group: ProblemGroup): string {
  return sha256(groupingKey({ ...group, cluster: group.clusters[0] ?? '' })).slice(0, 10);
}

/** A text that is the same for all problems of one group. */
function groupingKey({ reason, message, cluster }: Omit<ProblemOccurrence, 'set'>): string {
  return `${reason} ${blankClusterDetails(message, cluster)}`;
}

/**
 * Blanks out what is specific to one cluster. This works on text because the messages come from conditions, which any
 * version of the controller may have written. The result only groups lines and messages, and decides nothing.
 */
function blankClusterDetails(message: string, cluster: string): string {
  const name = cluster.slice(cluster.indexOf('/') + 1).replaceAll('.', '\\.');
  return message
    .replace(/https?:\/\/\S+|\b\d+(\.\d+){3}(\/\d+)?|\b\d+ of \d+|in namespace \S+/g, '*')
    .replace(new RegExp(`\\b${name}\\b`, 'g'), '*');
}

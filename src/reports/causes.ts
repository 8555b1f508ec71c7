/** The clusters and sets that report the same problem. */
export interface ProblemGroup {
  reason: string;
  /** The first cluster's message. */
  message: string;
  /** The other clusters' messages differ in names, addresses or counts. */
  varies: boolean;
  clusters: string[];
  sets: string[];
}

interface Occurrence {
  reason: string;
  message: string;
  cluster: string;
  set: string;
}

/** Groups the problems that differ only in a cluster's name, addresses and counts. The largest group comes first. */
export function groupedProblems(occurrences: readonly Occurrence[]): ProblemGroup[] {
  const groups = new Map<string, ProblemGroup>();
  for (const { reason, message, cluster, set } of occurrences) {
    const key = causeKeyOf({ reason, message, cluster });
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

/** What the problems of one group have in common. */
export function causeKeyOf({ reason, message, cluster }: Omit<Occurrence, 'set'>): string {
  return `${reason} ${normalized(message, cluster)}`;
}

/**
 * Blanks out what is specific to one cluster. This works on text because the messages come from conditions, which any
 * version of the controller may have written. The result only groups lines for display, and decides nothing.
 */
function normalized(message: string, cluster: string): string {
  const name = cluster.slice(cluster.indexOf('/') + 1).replaceAll('.', '\\.');
  return message
    .replace(/https?:\/\/\S+|\b\d+(\.\d+){3}(\/\d+)?|\b\d+ of \d+|in namespace \S+/g, '*')
    .replace(new RegExp(`\\b${name}\\b`, 'g'), '*');
}

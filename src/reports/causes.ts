// Groups the problems of many clusters by cause, so that a fleet with one fault gets one line.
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

/** A text that is the same for all problems of one group. */
export function groupingKey({ reason, message, cluster }: Omit<ProblemOccurrence, 'set'>): string {
  return `${reason} ${blankClusterDetails(message, cluster)}`;
}

/**
 * Blanks out what is specific to one cluster. This works on text because the messages come from conditions, which any
 * version of the controller may have written. The result only groups lines for display, and decides nothing.
 */
function blankClusterDetails(message: string, cluster: string): string {
  const name = cluster.slice(cluster.indexOf('/') + 1).replaceAll('.', '\\.');
  return message
    .replace(/https?:\/\/\S+|\b\d+(\.\d+){3}(\/\d+)?|\b\d+ of \d+|in namespace \S+/g, '*')
    .replace(new RegExp(`\\b${name}\\b`, 'g'), '*');
}

/** One cause, on many clusters. */
export interface ProblemGroup {
  reason: string;
  /** That of the first cluster. */
  message: string;
  /** The others' messages differ from it in names, addresses or counts. */
  varies: boolean;
  clusters: string[];
  sets: string[];
}

export interface Occurrence {
  reason: string;
  message: string;
  cluster: string;
  set: string;
}

/** Groups what is the same but for a cluster's own name, addresses and counts. The largest group comes first. */
export function groupedProblems(occurrences: readonly Occurrence[]): ProblemGroup[] {
  const groups = new Map<string, { first: Occurrence; varies: boolean; clusters: Set<string>; sets: Set<string> }>();
  for (const one of occurrences) {
    const key = `${one.reason} ${gistOf(one)}`;
    const group = groups.get(key) ?? {
      first: one,
      varies: false,
      clusters: new Set<string>(),
      sets: new Set<string>(),
    };
    groups.set(key, { ...group, varies: group.varies || one.message !== group.first.message });
    group.clusters.add(one.cluster);
    group.sets.add(one.set);
  }
  return [...groups.values()]
    .map(({ first: { reason, message }, varies, clusters, sets }) => ({
      reason,
      message,
      varies,
      clusters: [...clusters],
      sets: [...sets],
    }))
    .sort((a, b) => b.clusters.length - a.clusters.length);
}

function gistOf({ message, cluster }: Occurrence): string {
  const name = cluster.slice(cluster.indexOf('/') + 1).replaceAll('.', '\\.');
  return message
    .replace(/https?:\/\/\S+|\b\d+(\.\d+){3}(\/\d+)?|\b\d+ of \d+|in namespace \S+/g, '*')
    .replace(new RegExp(`\\b${name}\\b`, 'g'), '*');
}

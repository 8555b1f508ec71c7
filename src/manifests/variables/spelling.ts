// Decides where a variable's value stays text. Flux parses a value again once its variables are replaced, with or
// without quotes around them. That makes 3 a number, as it should, but it also turns 0042 into 34, 1.30 into 1.3 and NO
// into false.
import type { Json } from '../../lib/json.js';

/** How a string was written. kustomize drops quotes, so in its output that is `unknown`. */
export type Quoting = 'unquoted' | 'quoted' | 'unknown';

/** The fields of Kubernetes that take only text, wherever in an object they are. */
const TEXT_FIELDS = [
  /^(data|stringData)\./,
  /(^|\.)(labels|annotations|matchLabels|nodeSelector)\./,
  /\.env\[\d+\]\.value$/,
  /\.(args|command)\[\d+\]$/,
];

/** The fields that take a number which people spell in more than one way, such as 0644, 0.50 or 1.0. */
const NUMBER_FIELDS = [
  // File modes
  /\.(defaultMode|items\[\d+\]\.mode)$/,
  // Quantities
  /\.(limits|requests|hard|capacity|overhead|podFixed)(\.|\[\d+\]\.(max|min|default|defaultRequest|maxLimitRequestRatio)\.)/,
  /\.(cpu|memory|sizeLimit|divisor|averageValue|target\.value)$/,
  // Counts, ports, times and users
  /\.(\w*[rR]eplicas|replicaCount|parallelism|completions|weight|priority|maxSurge|maxUnavailable|minAvailable)$/,
  /\.(port|runAsUser|runAsGroup|fsGroup|\w+(Port|Seconds|Threshold|Limit|Utilization))$/,
];

/** Whether `text`, which YAML reads as `value`, stays as it is given in the field at `path`. */
export function preservesSpelling(text: string, value: Json, quoting: Quoting, path: string): boolean {
  if (typeof value !== 'number' && typeof value !== 'boolean') return false;
  if (TEXT_FIELDS.some((field) => field.test(path))) return true;
  if (quoting === 'unquoted' || !losesSpelling(text, value)) return false;
  // As text, a `no` that switches something off would switch it on. So a boolean stays text only if it is known to have
  // been in quotes.
  if (typeof value === 'boolean') return quoting === 'quoted';
  return !NUMBER_FIELDS.some((field) => field.test(path));
}

/** Whether YAML reads `text` as a number or a boolean that is spelt differently. */
export function losesSpelling(text: string, value: Json): boolean {
  return typeof value !== 'object' && typeof value !== 'string' && String(value) !== text.toLowerCase();
}

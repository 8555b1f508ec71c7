// A released version of a built-in add-on may be corrected, as long as its objects stay the same wherever it worked. A
// correction must start no rollout. So the version counts in a revision's id as it was released.
import { isProblem, type Problem } from '../api/reasons.js';
import { sameEntry, type EntryId, type SetSpec } from '../api/set.js';
import type { JsonObject } from '../lib/json.js';
import type { AddonVersion, Source, SourceFile } from '../manifests/job.js';
import released from './released-addons.json' with { type: 'json' };

/** What a revision's id covered of some versions of an add-on when they were released. A record never changes. */
interface ReleasedContent {
  addon: string;
  versions: string[];
  values: JsonObject;
  valuesSchema: JsonObject;
  /** The digest of each manifest, by its path in the add-on's folder. */
  files: Record<string, string>;
  /** The digest of the template for the chart's values. */
  valuesTemplate?: string;
}

const RELEASED = released as unknown as ReleasedContent[];

/** The source as it counts in a revision's id. The result is only for hashing: its files have no text. */
export function asReleased(source: Source | Problem, spec: SetSpec): Source | Problem {
  if (isProblem(source) || !('versions' in source) || !isBuiltIn(source.entry, spec)) return source;
  return { ...source, versions: source.versions.map((version) => releasedVersion(source.entry.name, version)) };
}

function releasedVersion(addon: string, current: AddonVersion): AddonVersion {
  const { version, kubernetes, ignoreFields, substitute, chart } = current;
  const content = RELEASED.find((record) => record.addon === addon && record.versions.includes(version));
  if (!content) return current;
  const toFile = (path: string, digest: string): SourceFile => ({
    place: `Addon ${addon} ${version}, file ${path}`,
    origin: { file: `${addon}/${path}` },
    digest,
    text: '',
    template: false,
  });
  const { values, valuesSchema, valuesTemplate } = content;
  const files = Object.entries(content.files).map(([path, digest]) => toFile(path, digest));
  const chartValues = valuesTemplate === undefined ? undefined : toFile('values.yaml.hbs', valuesTemplate);
  const releasedChart = chart && { ...chart, values: chartValues };
  return { version, kubernetes, values, valuesSchema, ignoreFields, substitute, files, chart: releasedChart };
}

export function isBuiltIn(entry: EntryId, { resources }: SetSpec): boolean {
  return resources.some((resource) => sameEntry(resource, entry) && resource.catalog === undefined);
}

// A set's revision: the inputs that all of its clusters share. Its id is computed in digests.ts.
import type { Mirror } from '../api/layers.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { sameEntry, type EntryId, type SetSpec } from '../api/set.js';
import type { ReadMark } from '../api/source-marks.js';
import { checkLayers } from '../api/variants.js';
import { firstFew } from '../lib/text.js';
import type { Source } from '../manifests/job.js';
import { reachableVersions } from '../sources/catalog/versions.js';
import type { ReadValues } from '../sources/data/data-objects.js';
import type { FoundValueFiles } from '../sources/directory/value-files.js';

/** What all of a set's clusters share, as read at one moment. A part that could not be read is a Problem. */
export interface Revision {
  id: string;
  spec: SetSpec;
  /** One for each variant of each entry. */
  sources: (Source | (Problem & Pick<Source, 'entry' | 'variant'>))[];
  /** For each item of `valuesFrom`, its values if it is read `from: Set`. Any other item is read for each cluster. */
  valuesFrom: (ReadValues | Problem | undefined)[];
  /** For each item of `valueFiles`, every file that its path can stand for. */
  valueFiles: (FoundValueFiles | Problem)[];
  /** The controller's mirrors. A stored revision may have none recorded, and then gets the present ones. */
  mirrors?: readonly Mirror[];
  /** Charts as they were downloaded, by `chartKey`: those of HelmChart entries, and in a stored revision all. */
  archives?: ReadonlyMap<string, Buffer>;
  /**
   * The add-ons' charts that are stored for the set, by `chartKey`. They only stand in for a download. So a cluster that has
   * the version does not change if its maker has published it again.
   */
  addonArchives?: ReadonlyMap<string, Buffer>;
  /** A mark for each entry that is read from a copy of a repository. A stored revision has none. */
  marks?: ReadMark[];
  /** What `id` would be with no salt. This digest must not be shown. A stored revision has none. */
  digest?: string;
  /** What `id` would be if the set had no rollout, and so did not cover the controller's mirrors. */
  idWithoutMirrors?: string;
}

/** The sources of these entries, or of all. A single unreadable source fails them all, or its objects would be pruned. */
export function selectSources(revision: Revision, entries?: readonly EntryId[]): Source[] | Problem {
  const chosen = revision.sources.filter(({ entry }) => entries?.some((other) => sameEntry(entry, other)) ?? true);
  const { spec, valuesFrom, valueFiles } = revision;
  return problemAmong([checkLayers(spec), ...chosen, ...valueFiles, ...valuesFrom]) ?? (chosen as Source[]);
}

/** The versions of an add-on or a chart that some cluster can get. */
export interface OfferedVersions {
  entry: EntryId;
  versions: string[];
}

export function offeredVersions({ sources }: Revision): OfferedVersions[] {
  const offers = sources.map((source) => ({ entry: source.entry, versions: versionsOnOffer(source) }));
  return offers.filter(({ versions }) => versions.length > 0);
}

function versionsOnOffer(source: Source | Problem): string[] {
  if (isProblem(source)) return [];
  if ('versions' in source) return reachableVersions(source.versions).map(({ version }) => version);
  return source.chart ? [source.chart.ref.version] : [];
}

/** The first Problem among the results, with the messages of the next few appended. */
export function problemAmong(results: readonly (object | undefined)[]): Problem | undefined {
  const problems = results.filter((result) => result !== undefined && isProblem(result));
  if (!problems[0]) return undefined;
  const { reason, origin, message, detail } = problems[0];
  const others = new Set(problems.map((problem) => problem.message).filter((other) => other !== message));
  const withOthers = (first: string): string => firstFew([first, ...others]);
  const retry = problems.find((problem) => problem.retry)?.retry;
  return { ...newProblem(reason, withOthers(message)), origin, retry, detail: detail && withOthers(detail) };
}

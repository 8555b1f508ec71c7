// A correction to a built-in add-on changes no revision's id, as released-addons.ts explains. So a revision that was stored
// before the correction is not stored again, and gets the correction when it is read.
import { isProblem } from '../api/reasons.js';
import type { AddonVersion } from '../manifests/job.js';
import { loadBuiltInAddon } from '../sources/catalog/built-in.js';
import { isBuiltIn } from './released-addons.js';
import type { Revision } from './revision.js';

type RevisionSource = Revision['sources'][number];

/** A stored revision, with each version of a built-in add-on as this release has it. It gains no version. */
export async function withCorrections(stored: Revision): Promise<Revision> {
  const correct = async (source: RevisionSource): Promise<RevisionSource> => {
    if (isProblem(source) || !('versions' in source) || !isBuiltIn(source.entry, stored.spec)) return source;
    const builtIn = await loadBuiltInAddon(source.entry.name);
    return { ...source, versions: source.versions.map((version) => correctedVersion(version, builtIn)) };
  };
  return { ...stored, sources: await Promise.all(stored.sources.map(correct)) };
}

/** The stored chart stays, since it has the entry's options and names an archive of the revision. */
function correctedVersion(stored: AddonVersion, builtIn: readonly AddonVersion[]): AddonVersion {
  const current = builtIn.find(({ version }) => version === stored.version);
  if (!current) return stored;
  const chart = stored.chart && { ...stored.chart, values: current.chart?.values };
  return { ...current, kubernetes: stored.kubernetes, chart };
}

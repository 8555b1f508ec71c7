// A revision's id. These functions are frozen: if the digest of any input changed, upgrading Outfitter would start a rollout
// of every set.
import { pickChartOptions } from '../api/chart.js';
import type { Mirror } from '../api/layers.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { IMMEDIATE_FIELDS, strategyOf, TARGETING_FIELDS, type EntryId, type SetSpec } from '../api/set.js';
import { canonicalJson, sha256 } from '../lib/json.js';
import type { Source, SourceFile } from '../manifests/job.js';
import { asReleased } from './released-addons.js';
import type { Revision } from './revision.js';

type FileNamer = (file: SourceFile, entry: EntryId, version?: string) => string;

const UNREVISED_FIELDS: readonly string[] = [...TARGETING_FIELDS, ...IMMEDIATE_FIELDS];

/** A stored revision knows its files by `place` alone. */
export function placeOfFile({ place }: SourceFile): string {
  return place;
}

/** The spec without the fields that only say which clusters get a revision, when, and how it is judged. */
export function revisedFields(spec: SetSpec): object {
  const content = Object.entries(spec).filter(([key]) => !UNREVISED_FIELDS.includes(key));
  const resources = spec.resources.map((resource) => ({
    ...resource,
    chart: resource.chart && { ...resource.chart, interval: undefined },
  }));
  return { ...Object.fromEntries(content), resources, strategy: strategyOf(spec) };
}

/** An id or a digest that covers the controller's mirrors too. */
export function withMirrors(digest: string, mirrors: readonly Mirror[]): string {
  return mirrors.length === 0 ? digest : sha256(canonicalJson([digest, mirrors])).slice(0, 10);
}

/**
 * Anyone who can read a set sees its revision's id, and could test guesses at a weak secret against a plain digest. So
 * the UIDs of the set's Secrets are its salt. A set whose status shows the plain digest goes on showing that until it changes.
 */
export function revisionId(digest: string, secretUids: (string | undefined)[], shown: string | undefined): string {
  const salt = secretUids.filter((uid) => uid !== undefined).sort();
  return salt.length === 0 || shown === digest ? digest : sha256([digest, ...salt].join(' ')).slice(0, 10);
}

/**
 * Every hashed field is listed here, and the file names only look like those in messages.
 * A part that could not be read counts as null.
 */
export function revisionDigest({ spec, sources, valuesFrom, valueFiles }: Omit<Revision, 'id'>): string {
  const nameOf: FileNamer = ({ origin: { file = '' } = {} }, { kind, name }, version) =>
    version ? `${kind} ${name} ${version}, file ${file.slice(name.length + 1)}` : `${kind} ${name}, key ${file}`;
  const values = valuesFrom.map((read) =>
    !read || isProblem(read) ? null : { values: read.values, secrets: read.secrets },
  );
  const hashed = [revisedFields(spec), sources.map((source) => hashedPart(asReleased(source, spec), nameOf)), values];
  const files = valueFiles.map((found) => (isProblem(found) ? null : found.digest));
  return sha256(canonicalJson([...hashed, ...files])).slice(0, 10);
}

/** What `revisionDigest` hashes of one source. */
export function hashedPart(source: Source | Problem, nameOf: FileNamer): unknown {
  if (isProblem(source)) return null;
  const digests = (files: SourceFile[], version?: string): string[][] =>
    files.map((file) => [nameOf(file, source.entry, version), file.digest, ...(file.isSecret ? ['secret'] : [])]);
  if ('files' in source) return source.chart?.digest ?? digests(source.files);
  return source.versions.map((addon) => {
    const { version, kubernetes, values, valuesSchema, ignoreFields, substitute, files, chart } = addon;
    const { allowNextMinor, unsupported, prerequisites, readsConfig } = addon;
    const { ref, release, namespace, values: template } = chart ?? {};
    const hashedChart = chart && { ref, release, namespace, ...pickChartOptions(chart), values: template?.digest };
    return [
      {
        version,
        kubernetes,
        values,
        valuesSchema,
        ignoreFields,
        substitute,
        allowNextMinor,
        unsupported,
        prerequisites,
        readsConfig,
      },
      digests(files, version),
      hashedChart,
    ];
  });
}

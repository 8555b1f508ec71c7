// Decides what a command may print of objects that were rendered with secrets.
import { Annotation, Label } from '../api/names.js';
import { isSecretKind } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import { readChartText } from '../charts/helm/errors.js';
import type { ObjectId } from '../inventory/objects.js';
import { stampIn } from '../inventory/restart-stamps.js';
import { collectKeys, isJsonObject, parseExactJson, withoutValuesAt, type Json, type JsonObject } from '../lib/json.js';
import { filesOf, type Rendered, type RenderedObject, type RenderJob } from '../manifests/job.js';
import { HIDDEN, hideValues, publicNames } from '../manifests/redact.js';
import { ClusterRenderer, type RendererParts, type RenderRequest } from '../render/cluster-renderer.js';
import type { Workspace } from './workspace.js';

/** Decides which values and keys of one object may be shown. */
export interface Mask {
  /** Whether a value, or one line of a text, may be shown. */
  shows(line: string): boolean;
  key(key: string): string;
}

export type MaskableObject = ObjectId &
  Pick<RenderedObject, 'body' | 'sensitive' | 'place'> &
  Partial<Pick<RenderedObject, 'entry' | 'decrypted' | 'generated' | 'lookedUp' | 'anonymous'>>;

/** What a second render of a set, with other secrets, shows to be public. */
interface DecoyRender {
  /** The body of each object's twin in that render, by `twinKey`. */
  twins: ReadonlyMap<string, string>;
  /** The names that no secret can have produced. */
  names: ReadonlySet<string>;
}

/** The keys that Outfitter itself gives an object. */
const OWN_KEYS = ['metadata', 'namespace', 'labels', 'annotations', 'data', Label.managed, Annotation.configDigest];

/**
 * The mask for an object with no secrets. It hides only restart stamps, which differ from cluster to cluster and would
 * prevent equal diffs from being grouped.
 */
export const UNMASKED: Mask = { shows: (line) => stampIn(line) === undefined, key: (key) => key };

/**
 * Masks for a render's objects. A secret can be encoded, hashed or cut on its way into an object, so searching for it
 * is not enough. The set is rendered again with other secrets and no `lookup`, and only what comes out the same both
 * times is shown.
 */
export async function buildMasks(
  workspace: Workspace,
  request: RenderRequest,
  secrets: string[],
  objects: readonly MaskableObject[],
): Promise<(object: MaskableObject) => Mask> {
  const isTainted = ({ sensitive, lookedUp }: MaskableObject): boolean =>
    (secrets.length > 0 && sensitive) || lookedUp === true;
  const needsDecoy = secrets.length > 0 || objects.some(isTainted);
  const decoy = needsDecoy ? await studyDecoy(workspace.parts, request, secrets) : undefined;
  return (object) => {
    const twin = isTainted(object) ? decoy?.twins.get(twinKey(object)) : object.body;
    const shown = findPublicLines(object, twin);
    const maskKey = decoy ? buildKeyMask(object.body, twin, decoy.names) : (key: string): string => key;
    return {
      shows: (line) => shown.has(line) && UNMASKED.shows(line),
      key: (key) => hideValues(maskKey(key), secrets),
    };
  };
}

async function studyDecoy(parts: RendererParts, request: RenderRequest, secrets: string[]): Promise<DecoyRender> {
  const withoutLookups = { ...request, live: undefined };
  const rendered = await renderDecoy(parts, withoutLookups, new Set(secrets));
  const names = await collectPublicNames(parts, withoutLookups);
  const objects = rendered ? [...rendered.objects, ...rendered.releases.flatMap(({ hooks }) => hooks)] : [];
  return { twins: new Map(objects.map((object) => [twinKey(object), object.body])), names };
}

/** The lines of an object that may be shown: those that its twin has too, and those that identify the object. */
function findPublicLines(object: MaskableObject, twin: string | undefined): Set<string> {
  const twinLines = new Set(twin === undefined ? [] : valueLines(publicPart(object, twin)));
  const shown = new Set(valueLines(publicPart(object, object.body)).filter((line) => twinLines.has(line)));
  shown.add(object.apiVersion).add(object.kind);
  if (!object.anonymous) {
    shown.add(object.name);
    if (object.namespace !== undefined) shown.add(object.namespace);
  }
  if (isSecretKind(object.kind)) {
    // Whatever is in the data of a Secret stays hidden, even if the same text occurs elsewhere in the object.
    const { data, stringData } = parseExactJson(object.body) as JsonObject;
    for (const line of valueLines([data ?? null, stringData ?? null])) shown.delete(line);
  }
  return shown;
}

/**
 * A key can be made from a secret too. A key is public if the object's twin has it, or if it is among the public names.
 * If all of the object's keys are public, then so are the keys that only the live object has.
 */
function buildKeyMask(body: string, twin: string | undefined, names: ReadonlySet<string>): Mask['key'] {
  const twinKeys = new Set(twin === undefined ? [] : collectKeys(parseExactJson(twin)));
  const isPublic = (key: string): boolean => twinKeys.has(key) || names.has(key);
  if (collectKeys(parseExactJson(body)).every(isPublic)) return (key) => key;
  // Hidden keys are numbered, since they would otherwise overwrite each other in a map.
  const numbers = new Map<string, number>();
  return (key) => {
    if (isPublic(key)) return key;
    const number = numbers.get(key) ?? numbers.size + 1;
    numbers.set(key, number);
    return `[hidden key ${number}]`;
  };
}

/**
 * The mask for comparing two renders of an object, each with its own secrets. A line is shown only if each side that
 * has it shows it.
 */
export function combineMasks(sides: readonly { object: Json; mask: Mask }[]): Mask {
  const withLines = sides.map(({ object, mask }) => ({ lines: new Set(valueLines(object)), mask }));
  return {
    shows: (line) => withLines.every(({ lines, mask }) => !lines.has(line) || mask.shows(line)),
    key: (key) => sides.map(({ mask }) => mask.key(key)).find((shown) => shown !== key) ?? key,
  };
}

export function maskValue(value: Json, mask: Mask): Json {
  if (Array.isArray(value)) return value.map((item) => maskValue(item, mask));
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [mask.key(key), maskValue(item, mask)]));
  if (typeof value !== 'string') return value === null || mask.shows(String(value)) ? value : HIDDEN;
  return value.replace(/[^\n]+/g, (line) => maskLine(line, mask));
}

export function maskLine(line: string, mask: Mask): string {
  return line === '' || mask.shows(line) ? line : HIDDEN;
}

/** The set rendered with altered secrets. Undefined if that fails; then no value of a sensitive object is shown. */
async function renderDecoy(
  parts: RendererParts,
  request: RenderRequest,
  secrets: ReadonlySet<string>,
): Promise<Rendered | undefined> {
  const pool: typeof parts.pool = {
    render: (set, job, superseded) => parts.pool.render(set, withOtherSecrets(job, secrets), superseded),
  };
  const { result } = await new ClusterRenderer({ ...parts, pool }).render(request);
  return !result || isProblem(result) ? undefined : result;
}

/** The job with each of the secrets among its values altered. */
export function withOtherSecrets(job: RenderJob, secrets: ReadonlySet<string>): RenderJob {
  const disguised = (value: Json): Json => {
    if (isJsonObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, disguised(item)]));
    if (Array.isArray(value)) return value.map(disguised);
    if (value === null || !secrets.has(String(value))) return value;
    if (typeof value === 'string') return disguise(value);
    return typeof value === 'boolean' ? !value : Number(value) + 1;
  };
  return { ...job, values: job.values.map(disguised) as JsonObject[] };
}

/** The names that no secret can have produced, in the sources, the values and the charts that a render uses. */
async function collectPublicNames(parts: RendererParts, request: RenderRequest): Promise<Set<string>> {
  const lists: Iterable<string>[] = [OWN_KEYS];
  const pool: typeof parts.pool = {
    render: (set, job, superseded) => {
      lists.push(publicNames(job.sources.flatMap(filesOf), job.values));
      return parts.pool.render(set, job, superseded);
    },
  };
  const helm: typeof parts.helm = {
    render: async (chart, ...rest) => {
      const { unpackChart } = await import('../charts/fetch/archive.js');
      lists.push(readChartText(await unpackChart(chart)).names);
      return parts.helm.render(chart, ...rest);
    },
  };
  await new ClusterRenderer({ ...parts, pool, helm }).render(request);
  return new Set(lists.flatMap((list) => [...list]));
}

/**
 * Every letter and digit becomes the next, which preserves the text's shape. A line without any gets a letter added.
 */
function disguise(text: string): string {
  const wraps: Record<string, string> = { z: 'a', Z: 'A', 9: '0' };
  const next = (char: string): string => wraps[char] ?? String.fromCodePoint((char.codePointAt(0) ?? 0) + 1);
  return text.replace(/.+/g, (line) => (/[\p{L}\d]/u.test(line) ? line.replace(/[\p{L}\d]/gu, next) : `${line}x`));
}

/**
 * The part of a body that may be shown at all: nothing of a Secret entry's object or a decrypted one, and no value that a chart generates.
 */
function publicPart({ entry, decrypted, generated = [] }: MaskableObject, body: string): Json {
  return entry?.kind === 'Secret' || decrypted ? null : withoutValuesAt(parseExactJson(body) as JsonObject, generated);
}

/** Every line of every scalar in the value. Keys are left out. */
export function valueLines(value: Json): string[] {
  if (value === null) return [];
  return typeof value === 'object' ? Object.values(value).flatMap(valueLines) : String(value).split('\n');
}

function twinKey({ kind, name, place }: MaskableObject): string {
  return `${kind}/${name}/${place}`;
}

// Converts kustomize's patches. A target in kustomize is made of regular expressions, and may match nothing. A target
// in a set is literal, and must match.
import { patch as patchSchema, type Patch, type Target } from '../../api/fields.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { GROUP } from '../../api/names.js';
import { groupOf, type KubeObject } from '../../api/object.js';
import { admits, parseSelector } from '../../api/selector.js';
import type { IgnoreRule } from '../../api/set.js';
import { isJsonObject, stringAt, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { applyPatches } from '../../manifests/patches/patches.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import type { Remarks } from '../conversion.js';
import { isFluxObject, type CommonSpec, type FluxIgnoreRule, type FluxPatch, type Selector } from './api.js';

type PatchBody = Omit<Patch, 'target'>;

interface ParsedPatch {
  place: string;
  selector: Selector;
  change: PatchBody;
}

/** A target that matches every object, since none has this label. A target may not be empty. */
const EVERY_OBJECT = { labelSelector: `!${GROUP}/excluded` };
const LITERAL = /^[\w.:-]*$/;
const PATCH_SCOPE = { owner: 'set', targetNamespace: '', limits: DEFAULT_LIMITS } as const;

/** Converts patches for objects whose content is not known. `listed` has the objects' kinds and names, if known. */
export function convertPatches(patches: FluxPatch[], place: string, remarks: Remarks, listed?: KubeObject[]): Patch[] {
  return parsePatches(patches, place, remarks).flatMap((patch) => convertPatch(patch, listed, remarks));
}

function convertPatch(patch: ParsedPatch, listed: KubeObject[] | undefined, remarks: Remarks): Patch[] {
  // The listed objects have no labels or annotations, so they are matched without those.
  const { labelSelector, annotationSelector, ...identity } = patch.selector;
  const matches = listed && withoutFluxObjects(findMatches({ ...patch, selector: identity }, listed, remarks));
  if (matches?.length === 0) return [];

  if (isLiteral(patch.selector)) {
    const mayMatchNothing = !matches || labelSelector;
    if (mayMatchNothing) remarks.notes.push('A patch that matches no object is an error, which it is not in Flux');
    return [withLiteralTarget(patch)];
  }
  if (matches && !labelSelector && !annotationSelector) return patchPerObject(patch, matches, remarks);
  remarks.obstacles.push(
    `${patch.place}: its target has a regular expression or an annotationSelector. Write one patch for each object`,
  );
  return [withLiteralTarget(patch)];
}

/** Patches what a build gave. The set gets those patches that reach an object which is not Flux's own. */
export function patchContents(
  fluxPatches: FluxPatch[],
  built: KubeObject[],
  remarks: Remarks,
): { patched: KubeObject[]; patches: Patch[] } {
  let patched = built;
  const patches: Patch[] = [];
  for (const patch of parsePatches(fluxPatches, 'spec.patches', remarks)) {
    const matches = findMatches(patch, patched, remarks);
    patched = patched.flatMap((object) => (matches.includes(object) ? applyToObject(patch, object, remarks) : object));
    const reached = withoutFluxObjects(matches);
    if (reached.length === 0) continue;
    if (isLiteral(patch.selector)) patches.push(withLiteralTarget(patch));
    else patches.push(...patchPerObject(patch, reached, remarks));
  }
  return { patched, patches };
}

export function metadataPatches(common: CommonSpec['commonMetadata']): Patch[] {
  const maps = Object.entries(common ?? {}).filter(([, map]) => Object.keys(map ?? {}).length > 0);
  if (maps.length === 0) return [];
  return [{ target: EVERY_OBJECT, merge: { metadata: Object.fromEntries(maps) as JsonObject } }];
}

export function convertIgnoreRules(rules: FluxIgnoreRule[], place: string, { obstacles }: Remarks): IgnoreRule[] {
  return rules.map(({ paths, target: selector = {} }, index) => {
    if (!isLiteral(selector) || selector.labelSelector)
      obstacles.push(
        `${place}[${index}]: its target has a regular expression or a selector. Write one rule for each object`,
      );
    if (paths.includes('')) obstacles.push(`${place}[${index}] ignores whole objects. List their fields`);
    const { labelSelector: _labels, ...target } = literalTarget(selector);
    return { target: Object.values(target).some(Boolean) ? target : undefined, paths };
  });
}

export function exactTarget({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Target {
  return { group: groupOf(apiVersion), kind, name, namespace };
}

function withoutFluxObjects(objects: KubeObject[]): KubeObject[] {
  return objects.filter((object) => !isFluxObject(object));
}

/** Each of Flux's patches may have several YAML documents. A patch that cannot be read becomes an obstacle. */
function parsePatches(patches: FluxPatch[], list: string, { obstacles }: Remarks): ParsedPatch[] {
  return patches.flatMap(({ patch, target }, index) => {
    const place = `${list}[${index}]`;
    try {
      const documents = readYaml(patch, DEFAULT_LIMITS).filter(({ value }) => value !== null);
      return documents.map(({ value }) => ({
        place,
        change: readPatchBody(value),
        selector: target ?? selectorIn(value),
      }));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      obstacles.push(`${place} is left out: ${error.message}`);
      return [];
    }
  });
}

/** Reads a JSON patch, which is a list, or a strategic merge patch, which is a map. */
function readPatchBody(document: Json): PatchBody {
  const body = isJsonObject(document) ? { merge: withoutIdentity(document) } : { operations: document };
  if (patchSchema.safeParse({ target: EVERY_OBJECT, ...body }).success) return body as PatchBody;
  throw new InputError('it is neither a JSON patch nor a strategic merge patch');
}

/** A strategic merge patch must name an object, but that name is not part of the change. */
function withoutIdentity({ apiVersion: _version, kind: _kind, metadata, ...rest }: JsonObject): JsonObject {
  if (!isJsonObject(metadata)) return rest;
  const { name: _name, namespace: _namespace, ...otherMetadata } = metadata;
  return Object.keys(otherMetadata).length > 0 ? { ...rest, metadata: otherMetadata } : rest;
}

/** A patch with no `target` is for the object that it names. */
function selectorIn(document: Json): Selector {
  const kind = stringAt(document, 'kind');
  const name = stringAt(document, 'metadata', 'name');
  if (!kind || !name) throw new InputError('it has no target');
  const group = groupOf(stringAt(document, 'apiVersion') ?? '');
  return { group, kind, name, namespace: stringAt(document, 'metadata', 'namespace') };
}

function isLiteral({ labelSelector: _labels, annotationSelector, ...names }: Selector): boolean {
  return !annotationSelector && Object.values(names).every((name) => LITERAL.test(name ?? ''));
}

/** Empty fields are left out, since to kustomize they match anything. */
function literalTarget({ group, kind, name, namespace, labelSelector }: Selector): Patch['target'] {
  const fields = Object.entries({ group, kind, name, namespace, labelSelector }).filter(([, value]) => value);
  return fields.length > 0 ? Object.fromEntries(fields) : EVERY_OBJECT;
}

function withLiteralTarget({ selector, change }: ParsedPatch): Patch {
  return { target: literalTarget(selector), ...change };
}

function patchPerObject({ place, change }: ParsedPatch, objects: KubeObject[], { notes }: Remarks): Patch[] {
  notes.push(`${place} has become one patch for each object that it matches today`);
  return objects.map((object) => ({ target: exactTarget(object), ...change }));
}

function findMatches(
  { place, selector }: ParsedPatch,
  objects: KubeObject[],
  { obstacles, notes }: Remarks,
): KubeObject[] {
  const fits = (pattern: string | undefined, text = ''): boolean =>
    !pattern || new RegExp(`^(?:${pattern})$`).test(text);
  const has = (text: string | undefined, map: Record<string, string> | undefined): boolean =>
    !text || admits(parseSelector(text), map);
  try {
    const alike = objects.filter(
      ({ apiVersion, kind, metadata }) =>
        fits(selector.group, groupOf(apiVersion)) &&
        fits(selector.version, apiVersion.split('/').at(-1)) &&
        fits(selector.kind, kind) &&
        has(selector.labelSelector, metadata.labels) &&
        has(selector.annotationSelector, metadata.annotations),
    );
    const matches = alike.filter(
      ({ metadata }) => fits(selector.name, metadata.name) && fits(selector.namespace, metadata.namespace),
    );
    if (alike.length === 0) {
      notes.push(`${place} matches no object, so it is left out`);
    } else if (matches.length === 0) {
      // kustomize also knows the names that objects had before it added a prefix, a hash or a namespace.
      obstacles.push(
        `${place} is left out: it matches no object by its final name and namespace. If it is for one that kustomize renames, add it with that name`,
      );
    }
    return matches;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    obstacles.push(`${place} is left out: its target is not a valid regular expression`);
    return [];
  }
}

/** Returns the patched object, or no object if the patch deletes it. A patch that fails leaves it as it is. */
function applyToObject({ place, change }: ParsedPatch, object: KubeObject, { obstacles }: Remarks): KubeObject[] {
  try {
    const items = applyPatches(
      [{ object: object as unknown as JsonObject }],
      [{ target: EVERY_OBJECT, ...change }],
      PATCH_SCOPE,
    );
    return items.map((item) => item.object as unknown as KubeObject);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    obstacles.push(`${place}: ${error.facts.detail ?? error.message}`);
    return [object];
  }
}

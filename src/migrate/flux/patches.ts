// Converts a post-renderer's patches, and rules that have such targets. A target in kustomize is made of regular expressions, and may match nothing. A target
// in a set is literal, and must match.
import { patch as patchSchema, type Patch, type Target } from '../../api/fields.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { GROUP } from '../../api/names.js';
import { groupOf, type KubeObject } from '../../api/object.js';
import type { IgnoreRule } from '../../api/set.js';
import { isJsonObject, stringAt, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import type { Remarks } from '../conversion.js';
import type { CommonSpec, FluxIgnoreRule, FluxPatch, Selector } from './api.js';

type PatchBody = Omit<Patch, 'target'>;

interface ParsedPatch {
  place: string;
  selector: Selector;
  change: PatchBody;
}

/** A target that matches every object, since none has this label. A target may not be empty. */
const EVERY_OBJECT = { labelSelector: `!${GROUP}/excluded` };
const LITERAL = /^[\w.:-]*$/;

/** Converts a HelmRelease's post-renderer. */
export function convertPatches(patches: FluxPatch[], list: string, remarks: Remarks): Patch[] {
  return parsePatches(patches, list, remarks).map(({ place, selector, change }) => {
    if (isLiteral(selector)) remarks.notes.push('A patch that matches no object is an error, which it is not in Flux');
    else
      remarks.obstacles.push(
        `${place}: its target has a regular expression or an annotationSelector. Write one patch for each object`,
      );
    return { target: literalTarget(selector), ...change };
  });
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

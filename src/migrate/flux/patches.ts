// Converts kustomize's patches. Its targets are regular expressions and may match nothing; a set's are literal, and must match.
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

type Change = Omit<Patch, 'target'>;

interface ParsedPatch {
  place: string;
  selector: Selector;
  change: Change;
}

/** A target must name something. No object has this label. */
const EVERY_OBJECT = { labelSelector: `!${GROUP}/excluded` };
const LITERAL = /^[\w.:-]*$/;
const PATCH_SCOPE = { owner: 'set', targetNamespace: '', limits: DEFAULT_LIMITS } as const;

/** For objects whose content is not known. `listed` has their kinds and names, if those are. */
export function patchesOf(patches: FluxPatch[], place: string, remarks: Remarks, listed?: KubeObject[]): Patch[] {
  return parsed(patches, place, remarks).flatMap((one) => {
    const { selector, change } = one;
    const { labelSelector, annotationSelector, ...identity } = selector;
    const matches =
      listed && matchesOf({ ...one, selector: identity }, listed, remarks).filter((object) => !isFluxObject(object));
    if (matches?.length === 0) return [];
    if (isLiteral(selector)) {
      if (!matches || labelSelector)
        remarks.notes.push('A patch that matches no object is an error, which it is not in Flux');
      return { target: literalTarget(selector), ...change };
    }
    if (matches && !labelSelector && !annotationSelector) return forEach(one, matches, remarks);
    remarks.obstacles.push(
      `${one.place}: its target has a regular expression or an annotationSelector. Write one patch for each object`,
    );
    return { target: literalTarget(selector), ...change };
  });
}

/** Patches what a build gave. The set gets those patches that reach an object which is not Flux's own. */
export function patchContents(
  fluxPatches: FluxPatch[],
  built: KubeObject[],
  remarks: Remarks,
): { patched: KubeObject[]; patches: Patch[] } {
  let patched = built;
  const patches = parsed(fluxPatches, 'spec.patches', remarks).flatMap((one) => {
    const matches = matchesOf(one, patched, remarks);
    patched = patched.flatMap((object) => (matches.includes(object) ? applied(one, object, remarks) : object));
    const own = matches.filter((object) => !isFluxObject(object));
    if (own.length === 0) return [];
    return isLiteral(one.selector)
      ? { target: literalTarget(one.selector), ...one.change }
      : forEach(one, own, remarks);
  });
  return { patched, patches };
}

export function metadataPatches(common: CommonSpec['commonMetadata']): Patch[] {
  const given = Object.entries(common ?? {}).filter(([, map]) => Object.keys(map ?? {}).length > 0);
  return given.length > 0
    ? [{ target: EVERY_OBJECT, merge: { metadata: Object.fromEntries(given) as JsonObject } }]
    : [];
}

export function ignoreRulesOf(rules: FluxIgnoreRule[], place: string, { obstacles }: Remarks): IgnoreRule[] {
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

export function targetOf({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Target {
  return { group: groupOf(apiVersion), kind, name, namespace };
}

function parsed(patches: FluxPatch[], list: string, { obstacles }: Remarks): ParsedPatch[] {
  return patches.flatMap(({ patch, target }, index) => {
    const place = `${list}[${index}]`;
    try {
      const documents = readYaml(patch, DEFAULT_LIMITS).filter(({ value }) => value !== null);
      return documents.map(({ value }) => ({ place, change: changeOf(value), selector: target ?? selectorIn(value) }));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      obstacles.push(`${place} is left out: ${error.message}`);
      return [];
    }
  });
}

/** A strategic merge patch must name an object, but that name is not part of the change. */
function changeOf(document: Json): Change {
  const {
    apiVersion: _version,
    kind: _kind,
    metadata,
    ...rest
  } = isJsonObject(document) ? document : ({} as JsonObject);
  const { name: _name, namespace: _namespace, ...others } = isJsonObject(metadata) ? metadata : ({} as JsonObject);
  const merge = Object.keys(others).length > 0 ? { ...rest, metadata: others } : rest;
  const change = isJsonObject(document) ? { merge } : { operations: document };
  if (patchSchema.safeParse({ target: EVERY_OBJECT, ...change }).success) return change as Change;
  throw new InputError('it is neither a JSON patch nor a strategic merge patch');
}

function selectorIn(document: Json): Selector {
  const [kind, name] = [stringAt(document, 'kind'), stringAt(document, 'metadata', 'name')];
  if (!kind || !name) throw new InputError('it has no target');
  const group = groupOf(stringAt(document, 'apiVersion') ?? '');
  return { group, kind, name, namespace: stringAt(document, 'metadata', 'namespace') };
}

function isLiteral({ labelSelector: _labels, annotationSelector, ...names }: Selector): boolean {
  return !annotationSelector && Object.values(names).every((name) => LITERAL.test(name ?? ''));
}

/** To kustomize an empty field matches anything. */
function literalTarget({ group, kind, name, namespace, labelSelector }: Selector): Patch['target'] {
  const given = Object.entries({ group, kind, name, namespace, labelSelector }).filter(([, value]) => value);
  return given.length > 0 ? Object.fromEntries(given) : EVERY_OBJECT;
}

function forEach({ place, change }: ParsedPatch, objects: KubeObject[], { notes }: Remarks): Patch[] {
  notes.push(`${place} has become one patch for each object that it matches today`);
  return objects.map((object) => ({ target: targetOf(object), ...change }));
}

function matchesOf(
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
    if (alike.length === 0) notes.push(`${place} matches no object, so it is left out`);
    // kustomize also knows the names that objects had before it added a prefix, a hash or a namespace.
    else if (matches.length === 0)
      obstacles.push(
        `${place} is left out: it matches no object by its final name and namespace. If it is for one that kustomize renames, add it with that name`,
      );
    return matches;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    obstacles.push(`${place} is left out: its target is not a valid regular expression`);
    return [];
  }
}

function applied({ place, change }: ParsedPatch, object: KubeObject, { obstacles }: Remarks): KubeObject[] {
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

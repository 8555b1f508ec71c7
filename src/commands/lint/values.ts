// Values that are valid, and do not do what they seem to.
import { parseDocument } from 'yaml';
import type { Binding } from '../../api/binding.js';
import type { ResourceSet } from '../../api/set.js';
import { isJsonObject, valueAt, type Json } from '../../lib/json.js';
import { withLayers, type Remark } from './remarks.js';

/** A chart's own templates start with a dot or a function, and may well be in its values. */
const OWN_TEMPLATE = /\{\{~?\s*(?:\w+\s+)?(?:cluster|infrastructure|controlPlane|values)\.[^{}]*\}\}/;

export function templatesInValues(owner: ResourceSet | Binding): Remark[] {
  return withLayers(owner).flatMap(({ path, part }) =>
    listLeaves(part.values ?? {}).flatMap(([keys, value]) => {
      const [template] = OWN_TEMPLATE.exec(JSON.stringify(value)) ?? [];
      if (!template) return [];
      const place =
        keys[0] === 'chartValues'
          ? `the valuesTemplate of the entry ${keys[1]}`
          : "the entry's template or valuesTemplate";
      const message = `values.${keys.join('.')} has ${template}, which stays as it is: values are not templates. Write it in ${place}`;
      return { path: [...path, 'values', ...keys], message };
    }),
  );
}

/** The set's own `chartValues` win on every cluster. A layer's or a binding's win on some, which is what they are for. */
export function hiddenTemplateKeys({ spec }: ResourceSet | Binding): Remark[] {
  if (!('resources' in spec)) return [];
  return spec.resources.flatMap(({ name, valuesTemplate = '' }) => {
    const templated = outlineTemplate(valuesTemplate);
    return listLeaves(valueAt(spec.values, 'chartValues', name) ?? {})
      .filter(([keys]) => keys.length > 0 && valueAt(templated, ...keys) !== undefined)
      .map(([keys]) => ({
        path: ['spec', 'values', 'chartValues', name, ...keys],
        message: `values.chartValues.${name}.${keys.join('.')} hides that key of the entry's valuesTemplate on every cluster. Remove one of the two`,
      }));
  });
}

/** The keys that a template of YAML has, as far as they show without running it. */
function outlineTemplate(template: string): unknown {
  const text = template.replace(/^\s*\{\{[^\n]*\}\}\s*$/gm, '').replace(/\{\{[^]*?\}\}+/g, 'x');
  const document = parseDocument(text, { uniqueKeys: false });
  return document.errors.length === 0 ? document.toJS() : undefined;
}

function listLeaves(value: Json, keys: string[] = []): [keys: string[], value: Json][] {
  if (!isJsonObject(value)) return [[keys, value]];
  return Object.entries(value).flatMap(([key, inner]) => listLeaves(inner, [...keys, key]));
}

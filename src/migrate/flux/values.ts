import type { ValuesSource } from '../../api/set.js';
import { copyJson, isJsonObject, valueAt, type JsonObject } from '../../lib/json.js';
import { carryData } from './data.js';
import type { HelmRelease } from './objects.js';
import type { ConversionScope } from './scope.js';

export interface ChartValues {
  valuesFrom: ValuesSource[];
  valuesTemplate?: string;
  /** For `chartValues`, which is merged over the template. */
  inline: JsonObject;
}

/** Flux merges `valuesFrom` in order and then `values`, but a `targetPath` wins over `values` too. */
export function valuesOf(release: HelmRelease, scope: ConversionScope): ChartValues {
  const inline = copyJson(release.spec.values ?? {}) as JsonObject;
  const valuesFrom: ValuesSource[] = [];
  const layers = release.spec.valuesFrom.map((reference, index) => {
    const { kind, optional, valuesKey = 'values.yaml', targetPath, literal } = reference;
    const as = `from${index + 1}`;
    valuesFrom.push({ kind, name: carryData(release, reference, scope), as, from: 'Set', optional });
    const text = `values.${as}.[${valuesKey}]`;
    if (!targetPath) return `(fromYaml ${optional ? `(default ${text} "{}")` : text})`;
    const place = `spec.valuesFrom[${index}]`;
    if (optional) scope.obstacles.push(`${place} is optional and has a targetPath, but the template needs its value`);
    if (/(?<!\\)\[|"/.test(targetPath)) scope.obstacles.push(`${place}: a targetPath into a list is not converted`);
    const steps = targetPath.split(/(?<!\\)\./).map((step) => step.replace(/\\(.)/g, '$1'));
    const holder = valueAt(inline, ...steps.slice(0, -1));
    if (isJsonObject(holder)) delete holder[steps.at(-1) ?? ''];
    const known = valueAt(scope.objects.find(release, reference)?.object, 'data', valuesKey);
    if (!literal && typeof known !== 'string')
      scope.notes.push(
        `${targetPath} stays a string. If Flux reads a number, a boolean or a list from it, use fromYaml`,
      );
    // As `helm --set` does, Flux types these and takes the quotes off a quoted text.
    const isTyped = !literal && typeof known === 'string' && /^(true|false|0|-?[1-9]\d*|'.*'|".*")$/i.test(known);
    if (!literal && !isTyped && typeof known === 'string' && /^null$|^\{|[,\\]/i.test(known))
      scope.obstacles.push(`${place}: its value has the syntax of helm --set. Write it in chartValues`);
    return steps.reduceRight((inner, step) => `(dict "${step}" ${inner})`, isTyped ? `(fromYaml ${text})` : text);
  });
  const merged = layers.length > 1 ? `(mergeOverwrite ${layers.join(' ')})` : layers[0];
  return { valuesFrom, valuesTemplate: merged && `{{toYaml ${merged}}}`, inline };
}

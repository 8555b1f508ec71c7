// Converts a HelmRelease's `values` and `valuesFrom`. Each item of `valuesFrom` becomes a layer in a values template.
import type { ValuesSource } from '../../api/set.js';
import { valueAt, type JsonObject } from '../../lib/json.js';
import type { Remarks } from '../conversion.js';
import type { HelmReleaseSpec } from './api.js';
import { carryData } from './data.js';
import type { FluxHelmRelease } from './objects.js';
import type { ConversionScope } from './scope.js';

export interface ChartValues {
  valuesFrom: ValuesSource[];
  valuesTemplate?: string;
  /** The values for `chartValues`, which are merged over the template's. */
  inline: JsonObject;
}

type ValuesReference = HelmReleaseSpec['valuesFrom'][number];

const DEFAULT_VALUES_KEY = 'values.yaml';

/** As `helm --set` does, Flux gives these texts a type, or takes their quotes off. */
const TYPED_TEXT = /^(true|false|0|-?[1-9]\d*|'.*'|".*")$/i;

/** The other texts to which `helm --set` gives a meaning: a null, a list, several values, or an escape. */
const SET_SYNTAX = /^null$|^\{|[,\\]/i;

/** Flux merges `valuesFrom` in order and then `values`, which wins over a `targetPath` too. */
export function convertValues(release: FluxHelmRelease, scope: ConversionScope): ChartValues {
  const valuesFrom: ValuesSource[] = [];
  const layers: string[] = [];
  for (const [index, reference] of release.spec.valuesFrom.entries()) {
    const { optional, valuesKey = DEFAULT_VALUES_KEY, targetPath } = reference;
    const as = `from${index + 1}`;
    valuesFrom.push({ ...carryData(release, reference, scope), as, from: 'Set' });
    const lookup = `values.${as}.[${valuesKey}]`;
    if (!targetPath) {
      // A file that is empty, or has only comments, has no values.
      layers.push(`(default (fromYaml ${optional ? `(default ${lookup} "")` : lookup}) (fromYaml "{}"))`);
      continue;
    }

    const place = `spec.valuesFrom[${index}]`;
    if (optional) scope.obstacles.push(`${place} is optional and has a targetPath, but the template needs its value`);
    const keys = parseTargetPath(targetPath, place, scope);
    const value = needsParsing(release, reference, place, scope) ? `(fromYaml ${lookup})` : lookup;
    layers.push(keys.reduceRight((inner, key) => `(dict "${key}" ${inner})`, value));
  }
  const merged = layers.length > 1 ? `(mergeOverwrite ${layers.join(' ')})` : layers[0];
  return { valuesFrom, valuesTemplate: merged && `{{toYaml ${merged}}}`, inline: release.spec.values ?? {} };
}

function parseTargetPath(targetPath: string, place: string, { obstacles }: Remarks): string[] {
  if (/(?<!\\)\[|"/.test(targetPath)) obstacles.push(`${place}: a targetPath into a list is not converted`);
  return targetPath.split(/(?<!\\)\./).map((key) => key.replace(/\\(.)/g, '$1'));
}

/** Whether the text for a `targetPath` must be parsed to give the value that Flux gives. Today's text decides. */
function needsParsing(
  release: FluxHelmRelease,
  reference: ValuesReference,
  place: string,
  scope: ConversionScope,
): boolean {
  const { valuesKey = DEFAULT_VALUES_KEY, targetPath, literal } = reference;
  if (literal) return false;
  const text = valueAt(scope.objects.find(release, reference)?.object, 'data', valuesKey);
  if (typeof text !== 'string') {
    scope.notes.push(`${targetPath} stays a string. If Flux reads a number, a boolean or a list from it, use fromYaml`);
    return false;
  }
  if (TYPED_TEXT.test(text)) return true;
  if (SET_SYNTAX.test(text)) {
    scope.obstacles.push(`${place}: its value has the syntax of helm --set. Write it in chartValues`);
  }
  return false;
}

// Stand-ins for a set's clusters, for files that have no Cluster, or none in some layer.
import type { Cluster } from '../api/cluster.js';
import type { LabelSelector } from '../api/fields.js';
import { isProblem } from '../api/reasons.js';
import { admits, listRequirements } from '../api/selector.js';
import { canonicalJson } from '../lib/json.js';
import { splitAtExpressions } from '../manifests/template/name-template.js';
import type { Revision } from '../revisions/revision.js';
import { normalizePath } from '../sources/directory/value-files.js';
import { SAMPLE_CLUSTER, SAMPLE_NAME } from './missing-inputs.js';

export interface Sample {
  /** The sample's name in messages. */
  name: string;
  cluster: Cluster;
}

/** A Cluster's labels, with its name under the key `NAME`. */
type Traits = Record<string, string>;

/** No label has this key. */
const NAME = 'the name';

const TRAIT_EXPRESSION = /^\{\{~?\s*cluster\.(?:(name)|labels\.\[?([^\s\]}]+)\]?)\s*~?\}\}$/;

/** A plain sample that the set selects, and then one for each layer and for each value file that its labels can choose. */
export function listSamples(revision: Revision, namespace: string): Sample[] {
  const { clusterSelector = {}, layers = [], valueFiles = [] } = revision.spec;
  const ofFiles = valueFiles.map((file, index) => ({
    file,
    choices: traitsOfFiles(file.path, revision.valueFiles[index]),
  }));
  const required = ofFiles.filter(({ file }) => !file.optional).map(({ choices }) => choices);
  const plain = completeTraits({}, [clusterSelector], required) ?? {};
  const all = [
    plain,
    ...layers.map((layer) => completeTraits({}, [clusterSelector, layer.clusterSelector], required)),
    ...ofFiles.flatMap(({ choices }) => choices).map((traits) => completeTraits(traits, [clusterSelector], required)),
  ].filter((traits) => traits !== undefined);
  const own = completeTraits({}, [clusterSelector], []) ?? {};
  const distinct = new Map(all.map((traits) => [canonicalJson(traits), traits]));
  return [...distinct.values()].map((traits) => toSample(traits, own, namespace));
}

/** Whether any labels can meet all of the selectors. */
export function canAllMatch(selectors: LabelSelector[]): boolean {
  return completeTraits({}, selectors, []) !== undefined;
}

export function isSampleName(name: string): boolean {
  return name.startsWith(SAMPLE_NAME);
}

/** The sample is named by the traits that the set's own selector does not give it. */
function toSample(traits: Traits, own: Traits, namespace: string): Sample {
  const { [NAME]: name = SAMPLE_CLUSTER.metadata.name, ...labels } = traits;
  const special = Object.entries(traits)
    .filter(([key, value]) => own[key] !== value)
    .map(([key, value]) => (key === NAME ? `${NAME} ${value}` : `${key}=${value}`));
  return {
    name: special.length > 0 ? `${SAMPLE_NAME} with ${special.join(' and ')}` : SAMPLE_NAME,
    cluster: { ...SAMPLE_CLUSTER, metadata: { ...SAMPLE_CLUSTER.metadata, name, namespace, labels } },
  };
}

/** Adds what the selectors ask for, and what finds one file for each of the `required` items. Undefined if no labels match. */
function completeTraits(given: Traits, selectors: LabelSelector[], required: Traits[][]): Traits | undefined {
  const requirements = selectors.flatMap(listRequirements);
  const allows = (key: string, value: string): boolean =>
    admits({ matchExpressions: requirements.filter((other) => other.key === key) }, { [key]: value });
  let traits = given;
  for (const choices of required) {
    const known = traits;
    const fits = (choice: Traits): boolean =>
      Object.entries(choice).every(([key, value]) => (known[key] ?? value) === value && allows(key, value));
    traits = { ...traits, ...choices.find(fits) };
  }
  for (const { key, operator, values = ['sample'] } of requirements) {
    if (Object.hasOwn(traits, key) || (operator !== 'In' && operator !== 'Exists')) continue;
    const listed = requirements.flatMap((other) =>
      other.key === key && other.operator === 'In' ? (other.values ?? []) : [],
    );
    const value = [...listed, ...values, 'sample'].find((candidate) => allows(key, candidate));
    if (value !== undefined) traits = { ...traits, [key]: value };
  }
  return selectors.every((selector) => admits(selector, traits)) ? traits : undefined;
}

/** For each file, the traits that make the path stand for it. There are none if an expression is more than a label or the name. */
function traitsOfFiles(path: string, found: Revision['valueFiles'][number] | undefined): Traits[] {
  const keys = (path.match(/\{\{.*?\}\}+/g) ?? []).map((expression) => {
    const [, name, label] = TRAIT_EXPRESSION.exec(expression) ?? [];
    return name ? NAME : label;
  });
  if (!found || isProblem(found) || keys.length === 0 || keys.includes(undefined)) return [];
  const texts = normalizePath(splitAtExpressions(path).join('\0')).split('\0');
  const pattern = new RegExp(`^${texts.map((text) => text.replace(/[^\w/]/g, '\\$&')).join('([^/]*)')}$`);
  return [...found.byPath.keys()].map((file) => {
    const [, ...values] = pattern.exec(file) ?? [];
    return Object.fromEntries(values.map((value, index) => [keys[index] as string, value]));
  });
}

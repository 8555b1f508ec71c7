// kustomize's errors quote generators' literals, patches and whole objects. Only the file and the cause are shown.
import { posix } from 'node:path';
import { knownPhrases, UNKNOWN_CAUSE } from '../../lib/known-phrases.js';
import { SHOW_SECRETS } from '../../manifests/redact.js';
import { STAGED, type StagedFiles } from './staging.js';

/** An object's kind and name as kustomize writes them, such as `Secret.v1.[noGrp]/db.[noNs]`. Names are not secret. */
const ID = String.raw`[A-Z]\w*\.(?:v\w+|\[noVer\])\.(?:[a-z\d.-]+|\[noGrp\])/(?:[\w.:-]+|\[noName\])\.(?:[a-z\d-]+|\[noNs\])`;

/** A field of a kustomization's lists, and the types that Go names. */
const FIELD = String.raw`[A-Z]\w*(?:\.\w+)+`;
const TYPE = '(?:object|array|string|number|bool)';
const NODE = '(?:Mapping|Sequence|Scalar|Alias)Node';

const PHRASES = [
  // Kustomizations
  `invalid Kustomization|unknown field|cannot unmarshal ${TYPE} into Go (?:struct field ${FIELD}|value)`,
  String.raw`kustomization\.yaml is empty|cycle detected|expected kind (?:!= )?'Component'`,
  String.raw`apiVersion for (?:Kustomization|Component) should be kustomize\.config\.k8s\.io/v1(?:alpha|beta)1`,
  'kind should be Kustomization or Component',
  // Manifests
  String.raw`MalformedYAMLError|unknown anchor|mapping key|already defined|missing Resource metadata|missing (?:metadata\.name|kind)`,
  `may not add resource with an already registered id(?:: ${ID})?|namespace transformation produces ID conflict`,
  `wrong node kind: expected ${NODE} but got ${NODE}`,
  // Generators
  'invalid literal source|expected key=value|illegally repeats the key|has invalid utf8 bytes|is not a valid key name',
  'must have a name|merging from generator|does not exist; cannot merge or replace|behavior must be merge or replace',
  // Patches
  'unable to parse SM or JSON patch|must specify a target for JSON patch|must specify one of patch and path',
  "patch and path can't be set at the same time|illegally qualifies as both an SM and JSON patch",
  `no resource matches strategic merge patch(?: "${ID}")?|multiple matches for Id(?: ${ID})?`,
  'Multiple Strategic-Merge Patches in one `patches` entry is not allowed to set `patches.target` field',
  'unknown patch strategy|unable to find patch target|unable to parse requirement',
  '(?:add|remove|replace|move|copy|test) operation does not apply|doc is missing (?:path|key)|Unexpected kind',
  'Unable to remove nonexistent key|Unable to access invalid index|test failed',
  // Replacements and other transformers
  `is missing for replacement source|unable to find (?:or create )?field|in replacement target|nothing selected by(?: ${ID})?`,
  String.raw`multiple matches for selector|options\.index \d+ is out of bounds|replacements must specify a source`,
  'does not match a config with the following GVK|cannot be mapped to a field in the set of known resources',
  'trouble configuring builtin [A-Z][A-Za-z6902]+(?:Transformer|Generator)',
];

const FOLDER_NAMED = new RegExp(String.raw`(?:path|under) '?\./(${STAGED}(?:/[^']*)?)'`, 'g');
const FILE_NAMED = /(?:resources from '|\[path: "|paths: - |env source files: \[)(\.\/[^'"\]\s]+)/g;

export function kustomizeCause(output: string): string {
  return (knownPhrases(output, PHRASES) ?? UNKNOWN_CAUSE) + SHOW_SECRETS;
}

/**
 * Where in the repository kustomize failed: the innermost file that it names, or else the folder whose kustomization it
 * was building. A name counts only if it was staged, so nothing else of the output gets through.
 */
export function failedPath(output: string, files: StagedFiles['files'], built: string): string {
  const folders = [...output.matchAll(FOLDER_NAMED)].map(([, folder = '']) => folder);
  const folder =
    folders.findLast((name) => files.has(posix.join(name, 'kustomization.yaml'))) ?? posix.join(STAGED, built);
  const named = [...output.matchAll(FILE_NAMED)].map(([, name = '']) => posix.join(folder, name));
  const file = named.findLast((name) => name.startsWith(`${STAGED}/`) && files.has(name));
  return posix.relative(STAGED, file ?? folder);
}

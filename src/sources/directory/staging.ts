// kustomize fetches any URL, and reads any path, that a kustomization names, and no flag stops that. So it never sees the
// repository. Every reference is checked here, and it gets only those files and kustomizations written from what was checked.
import { posix } from 'node:path';
import { overLimit, type Limits } from '../../api/limits.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { KUSTOMIZATION_NAMES } from '../../api/repository.js';
import { digestOf, exactJson, isJsonObject, type Json, type JsonObject } from '../../lib/json.js';
import { InputError, within, type Labelled } from '../../manifests/errors.js';
import { extractManifests } from '../../manifests/manifests.js';
import { HIDDEN } from '../../manifests/redact.js';
import { decodeText } from '../../manifests/text.js';
import { lineOfPath, readYaml, type Path } from '../../manifests/yaml/reader.js';
import { isRemote, locateIn, readUsed, withoutLogin, type Tree } from '../remote/tree.js';
import { readEncryptedData, readEncryptedManifests, type EncryptedFile } from '../sops/encrypted-file.js';
import { parseRemoteBase, type RemoteBase } from './remote-bases.js';

/**
 * What a field refers to. `base`: a manifest or a kustomization. `text`: a file that kustomize parses. `data`: a
 * file whose bytes count, as `[key=]path`. `patch` and `plugin` may also be inline. `secretText` and `secretData` are
 * those of a Secret's generator, where a misplaced literal would be taken for a path.
 */
type ReferenceKind = 'base' | 'text' | 'data' | 'secretText' | 'secretData' | 'patch' | 'plugin';

/** The references within a field, by the lower-case names of its own fields. A list has the shape of its items. */
type Shape = ReferenceKind | { [field: string]: Shape };

/** Changes a kustomization before it is checked and staged. */
export type KustomizationEdit = (written: JsonObject) => JsonObject;

/** Runs `work`, and gives an InputError from it the file and the line of the field at `path`. */
type AtField = <T>(path: Path, work: () => T) => T;

const GENERATOR: Shape = { files: 'data', envs: 'text', env: 'text' };
const SECRET_GENERATOR: Shape = { files: 'secretData', envs: 'secretText', env: 'secretText' };
const WITH_PATH: Shape = { path: 'text' };

const KUSTOMIZATION: Record<string, Shape> = {
  resources: 'base',
  bases: 'base',
  components: 'base',
  crds: 'text',
  configurations: 'text',
  openapi: WITH_PATH,
  patches: WITH_PATH,
  patchesjson6902: WITH_PATH,
  patchesstrategicmerge: 'patch',
  replacements: WITH_PATH,
  configmapgenerator: GENERATOR,
  secretgenerator: SECRET_GENERATOR,
  generators: 'plugin',
  transformers: 'plugin',
  validators: 'plugin',
  ...withoutReferences(`apiversion kind metadata nameprefix namesuffix namespace commonlabels labels commonannotations images
    imagetags replicas vars sortoptions generatoroptions buildmetadata helmglobals`),
};

/** The generators and transformers that are part of kustomize 5, but for Helm's. */
const BUILT_IN_PLUGINS: Record<string, Shape> = {
  ConfigMapGenerator: GENERATOR,
  SecretGenerator: SECRET_GENERATOR,
  PatchTransformer: WITH_PATH,
  PatchJson6902Transformer: WITH_PATH,
  PatchStrategicMergeTransformer: { paths: 'patch' },
  ReplacementTransformer: { replacements: WITH_PATH },
  ValueAddTransformer: { targetfilepath: 'text' },
  ...withoutReferences(`AnnotationsTransformer HashTransformer IAMPolicyGenerator ImageTagTransformer LabelTransformer
    NamespaceTransformer PrefixSuffixTransformer PrefixTransformer ReplicaCountTransformer SuffixTransformer`),
};

const USE_AN_ENTRY = "kustomize does not run Helm here. Add the chart to the set's resources as a HelmChart";

/** Kustomizations are parsed on the main thread. */
export const MAX_PARSED_BYTES = 2 * 1024 * 1024;

/** Where the staged repository is, within the folder that kustomize runs in. */
export const STAGED = 'repository';

export function kustomizationIn(tree: Tree, folder: string): string | undefined {
  const [first, second] = KUSTOMIZATION_NAMES.map((name) => posix.join(folder, name)).filter((path) =>
    tree.kindOf(path),
  );
  if (second) throw new InputError(`${folder || '.'} has more than one kustomization: ${first} and ${second}`);
  return first;
}

/** Thrown for generators or transformers that are a kustomization themselves: build that, and stage again. */
export class NeedsBuild extends Error {
  constructor(
    readonly key: string,
    readonly tree: Tree,
    readonly folder: string,
  ) {
    super();
  }
}

/** Thrown for a base in another repository: fetch that, and stage again. */
export class NeedsBase extends Error {
  constructor(
    readonly key: string,
    readonly base: RemoteBase,
  ) {
    super();
  }
}

/** What each NeedsBuild and NeedsBase has asked for, by its key. A base that could not be fetched has its cause. */
export interface Supplies {
  built: Map<string, string>;
  bases: Map<string, Tree | Problem>;
}

/** The files for one run of kustomize. */
export class StagedFiles {
  readonly files = new Map<string, string | Uint8Array>();
  /** The staged files that are encrypted, with their paths in the repository. `isData`: it is a generator's. */
  readonly encrypted = new Map<string, { path: string; file: EncryptedFile; isData: boolean }>();
  readonly sizes = { parsed: 0, staged: 0 };
}

/** Stages the files of one repository under `root`. A remote base has a Staging of its own, so it reaches no other's files. */
export class Staging {
  constructor(
    private readonly tree: Tree,
    private readonly limits: Limits,
    private readonly supplies: Supplies,
    private readonly staged: StagedFiles,
    private readonly root = STAGED,
  ) {}

  /** Stages a folder's kustomization with all that it refers to. `edit` changes it first, and gets `{}` if there is none. */
  add(folder: string, edit?: KustomizationEdit): void {
    const staged = posix.join(this.root, folder, 'kustomization.yaml');
    if (this.staged.files.has(staged)) return;
    // The empty text takes the place at once, so that kustomizations which refer to each other are visited once.
    this.staged.files.set(staged, '');
    const file = kustomizationIn(this.tree, folder);
    if (!file && !edit) throw new InputError(`${folder || '.'} is a folder with no kustomization.yaml`);
    const label = labelOf(file ?? folder);
    const text = file ? within(label, () => this.textOf(locateIn(this.tree, '', file, this.limits).path)) : '';
    const [{ value, line } = { value: {}, line: 1 }] = within(label, () => this.parse(text));
    const at = errorsAtFields(label, (path) => (file ? lineOfPath(text, line, path) : undefined));
    const written = at([], () => requireMap(value));
    const fields = Object.entries(edit ? edit(written) : written).map(([name, content]) => {
      const shape = at([name], () => shapeOfField(name, content));
      return [name, this.checked(content, shape, folder, [name], at)];
    });
    this.stage(staged, exactJson(Object.fromEntries(fields)));
  }

  /** The value with each reference in it staged, and replaced by the one that kustomize gets. */
  private checked(value: Json, shape: Shape, folder: string, path: Path, at: AtField): Json {
    if (Array.isArray(value)) {
      // kustomize runs inline plugins before those in files.
      const rank = ([, item]: [number, Json]): number => Number(shape === 'plugin' && !isInline(item));
      const items = [...value.entries()].sort((a, b) => rank(a) - rank(b));
      return items.map(([index, item]) => this.checked(item, shape, folder, [...path, index], at));
    }
    if (typeof shape === 'string') {
      if (value === null || value === '') return value;
      return at(path, () => {
        if (typeof value !== 'string') throw new InputError(`${path.join('.')} must be a path`);
        return this.follow(value, shape, folder);
      });
    }
    if (!isJsonObject(value)) return value;
    const fields = Object.entries(value).map(([name, content]) => {
      const inner = ownShape(shape, foldCase(name));
      return [name, inner ? this.checked(content, inner, folder, [...path, name], at) : content];
    });
    return Object.fromEntries(fields) as JsonObject;
  }

  /** Stages what a reference names, and returns the reference that kustomize gets in its place. */
  private follow(reference: string, as: ReferenceKind, folder: string): string {
    if (as === 'data' || as === 'secretData') return this.followData(reference, as, folder);
    const staged = as === 'plugin' ? this.stagePlugins(reference, folder) : this.stageText(reference, as, folder);
    return this.referenceTo(staged, folder);
  }

  private followData(reference: string, as: ReferenceKind, folder: string): string {
    const [, key = '', named = reference] = /^([^=]+=)([^=]+)$/.exec(reference) ?? [];
    const { path, kind } = this.locate(named, as, folder);
    if (kind === 'folder') throw needsFile(named);
    const content = within(labelOf(path), () => readUsed(this.tree, path));
    const staged = this.stage(`${as}/${this.root}/${path}`, content);
    if (as === 'secretData') this.noteIfEncrypted(staged, path, Buffer.from(content).toString(), as);
    return key + this.referenceTo(staged, folder);
  }

  /** Stages a base, a patch or another file that kustomize parses, and returns its staged path. */
  private stageText(reference: string, as: ReferenceKind, folder: string): string {
    if (as === 'patch' && isInline(reference)) return this.stageGenerated(reference);
    if (as === 'base' && isRemote(reference)) return this.stageBase(parseRemoteBase(reference));
    const { path, kind } = this.locate(reference, as, folder);
    if (kind === 'folder') {
      if (as !== 'base') throw needsFile(reference);
      this.add(path);
      return posix.join(this.root, path);
    }
    // No file may take the place of a kustomization that has been checked.
    const hasKustomizationName = KUSTOMIZATION_NAMES.map(foldCase).includes(foldCase(posix.basename(path)));
    const text = within(labelOf(path), () => this.textOf(path));
    const staged = this.stage(posix.join(hasKustomizationName ? `other/${this.root}` : this.root, path), text);
    this.noteIfEncrypted(staged, path, text, as);
    return staged;
  }

  private stageBase(base: RemoteBase): string {
    const key = digestOf([base.url, base.ref]);
    const tree = this.supplies.bases.get(key);
    if (!tree) throw new NeedsBase(key, base);
    if (isProblem(tree)) throw new InputError(tree.message, undefined, { reason: tree.reason, retry: tree.retry });
    const staging = new Staging(tree, this.limits, this.supplies, this.staged, `remote/${key}`);
    try {
      return staging.stageText(`./${base.path}`, 'base', '');
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // The file to mend, or to look at first, is the one that names the base.
      const { reason, retry } = error.facts;
      throw new InputError(`${base.url} at ${base.ref}: ${error.message}`, undefined, {
        ...(reason && { reason }),
        retry,
      });
    }
  }

  private noteIfEncrypted(staged: string, path: string, text: string, as: ReferenceKind): void {
    const isData = as === 'secretData' || as === 'secretText';
    // Like a ConfigMap's generator, a field of the kind `text` may name a file that is no YAML.
    if (as === 'text' && !/\.(ya?ml|json)$/.test(path)) return;
    const file = within(labelOf(path), () =>
      isData ? readEncryptedData(path, text, this.limits) : readEncryptedManifests(text, this.limits),
    );
    if (!file) return;
    // Otherwise whoever writes a base could have the set's keys decrypt a copy of any file, into an object of their choice.
    if (this.root !== STAGED) throw new InputError(`${path} is encrypted with SOPS, and no remote base is decrypted`);
    this.staged.encrypted.set(staged, { path, file, isData });
  }

  /** A staged path as the kustomization in `folder` refers to it. */
  private referenceTo(staged: string, folder: string): string {
    return `./${posix.relative(posix.join('/', this.root, folder), `/${staged}`)}`;
  }

  /** Stages generators or transformers that are inline, in a file or built from a folder, and returns their staged path. */
  private stagePlugins(reference: string, folder: string): string {
    if (isInline(reference)) return this.stageGenerated(this.checkedPlugins(reference, folder));
    const { path, kind } = this.locate(reference, 'plugin', folder);
    const key = posix.join(this.root, path);
    const text = kind === 'file' ? within(labelOf(path), () => this.textOf(path)) : this.supplies.built.get(key);
    if (text === undefined) throw new NeedsBuild(key, this.tree, path);
    return this.stageGenerated(within(labelOf(path), () => this.checkedPlugins(text, folder)));
  }

  private stageGenerated(text: string): string {
    return this.stage(`inline/${this.staged.files.size}.yaml`, text);
  }

  private locate(reference: string, as: ReferenceKind, folder: string): ReturnType<typeof locateIn> {
    return locateIn(this.tree, folder, reference, this.limits, shownReference(reference, as));
  }

  /** Checks the configurations of plugins. The paths in them start at the kustomization that lists them. */
  private checkedPlugins(text: string, folder: string): string {
    const configs = this.parse(text)
      .flatMap(extractManifests)
      .map(({ object }) => exactJson(this.checked(object, shapeOfPlugin(object), folder, [], (_path, work) => work())));
    return configs.join('\n---\n');
  }

  private parse(text: string): ReturnType<typeof readYaml> {
    this.staged.sizes.parsed += text.length;
    if (this.staged.sizes.parsed > MAX_PARSED_BYTES)
      throw new InputError(`the kustomizations and their plugins have more than ${MAX_PARSED_BYTES} bytes`);
    return readYaml(text, this.limits);
  }

  private textOf(path: string): string {
    return decodeText(readUsed(this.tree, path));
  }

  private stage(path: string, content: string | Uint8Array): string {
    if (!this.staged.files.get(path)) {
      this.staged.sizes.staged += content.length;
      if (this.staged.sizes.staged > this.limits.maxSourceBytes)
        throw new InputError(overLimit('maxSourceBytes', this.limits));
    }
    this.staged.files.set(path, content);
    return path;
  }
}

export function labelOf(file: string): Labelled {
  return { place: file || '.', origin: { file } };
}

function errorsAtFields(label: Labelled, lineOf: (path: Path) => number | undefined): AtField {
  return (path, work) => {
    try {
      return work();
    } catch (error) {
      // An error that has an origin is from a file further in, and that is the file to name.
      if (!(error instanceof InputError) || error.facts.origin) throw error;
      return within(label, () => {
        throw new InputError(error.message, lineOf(path), error.facts);
      });
    }
  };
}

function needsFile(reference: string): InputError {
  return new InputError(`${reference} is a folder, where a file is needed`);
}

/** Throws an InputError for any plugin that is not built in. */
function shapeOfPlugin(config: JsonObject): Shape {
  const apiVersion = config.apiVersion as string;
  const kind = config.kind as string;
  const shape = apiVersion === 'builtin' ? ownShape(BUILT_IN_PLUGINS, kind) : undefined;
  if (kind === 'HelmChartInflationGenerator') throw new InputError(USE_AN_ENTRY);
  if (!shape) throw new InputError(`${kind} in ${apiVersion} is a plugin, and only kustomize's built-in ones are run`);
  // Go would also take `Kind` for `kind`.
  const double = Object.keys(config).find(
    (name) => ['apiversion', 'kind'].includes(foldCase(name)) && !['apiVersion', 'kind'].includes(name),
  );
  if (double) throw new InputError(`${kind} has the unknown field ${double}`);
  return shape;
}

/** Throws an InputError for a field that is not on the allow-list. */
function shapeOfField(name: string, content: Json): Shape {
  const isEmpty = content === null || (Array.isArray(content) && content.length === 0);
  if (/^helmchart(s|inflationgenerator)$/.test(foldCase(name))) {
    if (isEmpty) return {};
    throw new InputError(`${name}: ${USE_AN_ENTRY}`);
  }
  const shape = ownShape(KUSTOMIZATION, foldCase(name));
  if (shape) return shape;
  const advice = name === 'spec' ? ". Flux's Kustomization is another kind: see `outfitter migrate`" : '';
  throw new InputError(`a kustomization has no field ${name}${advice}`);
}

/** A reference for a message. What does not look like a path may be a patch or a literal in the wrong field. */
function shownReference(reference: string, as: ReferenceKind): string {
  if (as === 'secretData' || as === 'secretText') return "a file of a Secret's generator";
  const shown = withoutLogin(reference);
  return /[\n={]|: /.test(shown) ? HIDDEN : shown;
}

function requireMap(value: Json): JsonObject {
  if (isJsonObject(value)) return value;
  throw new InputError('a kustomization must be a map');
}

function ownShape(shapes: Record<string, Shape>, name: string): Shape | undefined {
  return Object.hasOwn(shapes, name) ? shapes[name] : undefined;
}

function withoutReferences(names: string): Record<string, Shape> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, {}]));
}

/** Go matches a field's name in any case, also by Unicode's rules. */
function foldCase(name: string): string {
  return name.normalize('NFKC').toLowerCase();
}

function isInline(reference: Json): boolean {
  return typeof reference === 'string' && /\n|^\s*\{/.test(reference);
}

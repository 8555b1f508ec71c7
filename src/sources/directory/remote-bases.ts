// A kustomization's base in another Git repository. Outfitter fetches it, and kustomize gets only its files.
import { findPin, type BasePin } from '../../api/base-pins.js';
import { catalogSpec, type GitSource } from '../../api/catalog.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { digestOf } from '../../lib/json.js';
import { hostOf } from '../../lib/urls.js';
import { InputError } from '../../manifests/errors.js';
import { accessFor, type FetchOptions, type RemoteAccess } from '../remote/access.js';
import { fetchCommit } from '../remote/git.js';
import { withoutLogin, type MemoryTree } from '../remote/tree.js';

export interface RemoteBase {
  url: string;
  ref: string;
  /** The folder within that repository. */
  path: string;
}

export type FetchBase = (base: RemoteBase) => Promise<MemoryTree | Problem>;

/** The repository whose kustomization names the base, and its login. */
export interface Referrer {
  source: GitSource;
  access: RemoteAccess;
}

const ADDRESS = /^((?:https?|ssh):\/\/[^/]+\/|[\w.-]+@[\w.-]+[:/])([^?]*)(?:\?(.*))?$/;

/** Where kustomize ends the repository's part of a path, in its order of precedence. */
const SPLITS = [/^(.*?_git\/[^/]+)(.*)$/, /^(.*?)\/\/(.*)$/, /^(.*?\.git)(\/.*|)$/, /^([^/]+\/[^/]+)(.*)$/, /^(.+)()$/];

/** Reads kustomize's forms of a Git address. Throws for one that has no `ref`, since that could change with no commit. */
export function parseRemoteBase(reference: string): RemoteBase {
  const shown = withoutLogin(reference);
  const full = reference.replace(/^git::/, '').replace(/^github\.com[:/]/, 'https://github.com/');
  const [, server = '', rest = '', query] = ADDRESS.exec(full) ?? [];
  const parameters = new URLSearchParams(query);
  const ref = parameters.get('ref') ?? parameters.get('version');
  if (!server || !ref)
    throw new InputError(
      `${shown} is remote, and only a Git repository with ?ref= is fetched for a kustomization. Add that, or copy it into the repository`,
    );
  const [, repository = '', path = ''] = SPLITS.map((split) => split.exec(rest)).find(Boolean) ?? [];
  const url = (server.includes('://') ? server : server.replace(/\/$/, ':')) + repository;
  if (!catalogSpec.safeParse({ git: { url, ref } }).success)
    throw new InputError(`${shown} is not a Git address and a ref that Outfitter takes. It may have no password`);
  return { url, ref, path: path.replace(/^\/+/, '') };
}

/** Fetches the bases for one build of a repository's `revision`, each at the commit that it is pinned to, if any. */
export class PinnedBases {
  /** A pin for each base that was fetched, unless its ref is a commit. */
  readonly used: BasePin[] = [];

  constructor(
    private readonly fetchRef: FetchBase,
    private readonly revision: string,
    private readonly pins: readonly BasePin[],
  ) {}

  readonly fetch: FetchBase = async (base) => {
    const key = { revision: this.revision, base: digestOf([base.url, base.ref]) };
    const pin = findPin(this.pins, key);
    const tree = await this.fetchRef({ ...base, ref: pin?.commit ?? base.ref });
    if (isProblem(tree)) {
      const advice = `. The build needs the commit that ${base.ref} named at first. If that is gone, push a commit`;
      return pin ? { ...tree, message: tree.message + advice } : tree;
    }
    if (tree.commit && tree.commit !== base.ref) this.used.push({ ...key, commit: tree.commit });
    return tree;
  };
}

/** The referrer's login goes to its own host alone. */
export async function fetchBase(
  options: FetchOptions,
  { url, ref }: RemoteBase,
  referrer: Referrer | undefined,
): Promise<MemoryTree | Problem> {
  const access = referrer ? accessFor(url, referrer.source.url, referrer.access) : {};
  const plainHTTP = referrer?.source.plainHTTP && hostOf(url) === hostOf(referrer.source.url);
  const checkout = await fetchCommit(options, { url, ref, plainHTTP }, access, () => () => true);
  return 'tree' in checkout ? checkout.tree : checkout;
}

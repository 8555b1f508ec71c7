// Reads the two checkouts of a diff with --base.
import { existsSync } from 'node:fs';
import { catalogPathOf } from '../../../api/catalog.js';
import { DEFAULT_LIMITS } from '../../../api/limits.js';
import { describeObject, keyOf, nameOf, type KubeObject, type NamespacedName } from '../../../api/object.js';
import type { ResourceRef } from '../../../api/set.js';
import { repositoryParts } from '../../../sources/directory/parts.js';
import { findCheckoutWith } from '../../../workspace/checkouts.js';
import { describeFinding, readFiles } from '../../../workspace/files.js';
import { NO_OBJECTS } from '../../../workspace/fleet-objects.js';
import { Proposal } from '../../../workspace/proposal.js';
import { Workspace } from '../../../workspace/workspace.js';
import type { RenderingFlags } from '../../shared/flags.js';
import { namedCatalogs, namedSources, validProposal } from '../../shared/inputs.js';
import { CheckoutPair } from './checkout-pair.js';

interface Proposals {
  pair: CheckoutPair;
  before: Proposal;
  after: Proposal;
}

type Note = (text: string) => void;

/** An invalid file in the base is only noted: the change may be what mends it. */
export async function readCheckouts(
  flags: RenderingFlags,
  base: string,
  namespace: string,
  note: Note,
): Promise<Proposals> {
  const { filename, catalog = [], source = [] } = flags;
  const pair = new CheckoutPair(base, [...filename, ...[...catalog, ...source].map(([, folder]) => folder)]);
  const read = (paths: string[]): ReturnType<typeof readFiles> =>
    readFiles(paths.filter(existsSync), DEFAULT_LIMITS, pair.rootOf);
  const after = validProposal(await read(filename), namespace);
  const before = new Proposal(await read(filename.map((path) => pair.inBase(path))), namespace);
  for (const finding of before.findings) note(`This is left out of the base: ${describeFinding(finding)}`);
  for (const path of filename.filter((file) => pair.inBase(file) === file))
    note(`${path} is outside ${pair.head}, so it counts for both sides`);
  return { pair, before, after };
}

export function removedSets({ before, after }: Proposals): NamespacedName[] {
  return onlyIn(before.sets, after.sets).map(nameOf);
}

/** The other objects of Outfitter whose files were removed. */
export function otherRemovals({ before, after }: Proposals): string[] {
  return [...onlyIn(before.bindings, after.bindings), ...onlyIn(before.catalogs, after.catalogs)].map(
    ({ kind, metadata }) => describeObject({ kind, ...metadata }),
  );
}

/** A workspace for each checkout. A repository that is found in either is read from both. */
export async function openCheckouts(
  flags: RenderingFlags,
  proposals: Proposals,
  note: Note,
  signal: AbortSignal,
): Promise<[base: Workspace, head: Workspace]> {
  const { pair, before, after } = proposals;
  const [first = '.'] = flags.filename;
  const baseRoot = pair.rootOf(pair.base);
  const headRoot = pair.rootOf(existsSync(pair.head) ? pair.head : first);
  const guessed = guessLocalSources(proposals, namedSources(flags.source), [baseRoot, headRoot]);
  const open = async (proposal: Proposal, root: string, locate: (path: string) => string): Promise<Workspace> => {
    const existing = (folders: [string, string][] = []): [string, string][] =>
      folders.map(([name, path]): [string, string] => [name, locate(path)]).filter(([, path]) => existsSync(path));
    return new Workspace({
      clock: Date.now,
      live: NO_OBJECTS,
      limits: DEFAULT_LIMITS,
      env: process.env,
      signal,
      mirrors: flags.registryMirror ?? [],
      mirrorLogin: flags.registryMirrorLogin,
      authority: flags.caFile,
      showSecrets: flags.showSecrets,
      proposal,
      sources: new Map([...guessed.map((name) => [name, root] as const), ...existing(flags.source)]),
      named: await namedCatalogs(existing(flags.catalog), pair.rootOf),
    });
  };
  const base = await open(before, baseRoot, (path) => pair.inBase(path));
  const head = await open(after, headRoot, (path) => path);
  for (const name of guessed) note(`The repository of ${name} is taken to be this one`);
  for (const name of fetchedSources(head))
    note(`${name} is not read from these checkouts. If it is this repository, give --source ${name}=FOLDER`);
  return [base, head];
}

/**
 * The names of the sources that --source does not give, but whose folders are in one of the checkouts. Throws if
 * --source names a source that no set reads.
 */
function guessLocalSources(
  { before, after }: Proposals,
  fromFlag: ReadonlyMap<string, string>,
  roots: string[],
): string[] {
  const catalogs = [...before.catalogs, ...after.catalogs];
  const specs = [...before.sets, ...after.sets].map(({ spec }) => spec);
  const entries = specs.flatMap(({ resources }) => resources);
  const ofCatalogs = entries.flatMap(({ catalog: catalogName }) => {
    return catalogs
      .filter(({ metadata }) => metadata.name === catalogName)
      .map((catalog) => ({
        name: catalog.spec.sourceRef?.name ?? catalog.metadata.name,
        path: catalogPathOf(catalog),
      }));
  });
  const uses = [
    ...specs.flatMap(repositoryParts).map(({ source, path }) => ({ name: source.name, path })),
    ...ofCatalogs,
  ];
  const known = [...uses.map(({ name }) => name), ...entries.map(({ catalog }) => catalog)];
  const unused = [...fromFlag.keys()].find((name) => !known.includes(name));
  if (unused) throw new Error(`--source ${unused}: no set reads a source of that name`);
  const local = uses.filter((use) => !fromFlag.has(use.name) && findCheckoutWith(roots, use));
  return [...new Set(local.map(({ name }) => name))];
}

/** The catalogs and Directory sources that have no local folder. */
function fetchedSources({ fleet, catalogs, checkouts }: Workspace): Set<string> {
  const names = new Set<string>();
  for (const { metadata, spec } of fleet.sets.all()) {
    const { namespace } = metadata;
    for (const { sourceRef, catalog: name } of [
      ...spec.resources,
      ...(spec.valueFiles ?? []),
    ] as Partial<ResourceRef>[]) {
      if (name !== undefined && catalogs.findFolder({ namespace, name })) continue;
      const ofCatalog =
        name && (catalogs.findObject({ namespace, name }).catalog?.spec.sourceRef ?? { kind: 'AddonCatalog', name });
      const source = sourceRef ?? ofCatalog;
      if (source && checkouts.findRoot(namespace, source) === undefined) names.add(source.name);
    }
  }
  return names;
}

function onlyIn<T extends KubeObject>(objects: T[], others: T[]): T[] {
  const remaining = new Set(others.map(({ metadata }) => keyOf(metadata)));
  return objects.filter(({ metadata }) => !remaining.has(keyOf(metadata)));
}

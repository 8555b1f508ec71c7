// A kustomization that a user names is built, as `kubectl apply -k` builds it, since its patches and components change the sets.
import { basename, dirname, join, relative } from 'node:path';
import { isProblem } from '../api/reasons.js';
import { KUSTOMIZATION_NAMES } from '../api/repository.js';
import { stringAt } from '../lib/json.js';
import { buildDirectory } from '../sources/directory/build.js';
import type { DirectoryBuilder } from '../sources/directory/builder.js';
import { readCheckoutTree } from './checkouts.js';
import type { FileObject, Finding } from './findings.js';

export function isKustomization(path: string): boolean {
  return KUSTOMIZATION_NAMES.includes(basename(path));
}

/** What kustomize prints for the file's folder. `root` is that of its checkout. */
export async function buildKustomization(
  file: string,
  root: string,
  builder: DirectoryBuilder,
): Promise<string | Finding> {
  const built = await buildDirectory(builder, readCheckoutTree(root), { path: relative(root, dirname(file)) });
  if (!isProblem(built)) return built.map(({ text }) => text).join('\n---\n');
  const { origin: { file: failed, line = 1 } = {}, detail, message } = built;
  return { file: failed ? join(root, failed) : file, line, severity: 'error', message: detail ?? message };
}

/** A built object gets the file and the lines of the object that it was built from, so that a finding points at what to edit. */
export function atItsSource(built: FileObject, sources: readonly FileObject[]): FileObject {
  const source = sources.find((candidate) => isSameObject(candidate, built));
  return { ...(source ?? { file: built.file, lineOf: () => 1 }), object: built.object, isBuilt: true };
}

/** The namespace is not compared unless both have one, since a kustomization may set it. */
export function isSameObject({ object: a }: FileObject, { object: b }: FileObject): boolean {
  const [first, second = first] = [a, b].flatMap((object) => stringAt(object, 'metadata', 'namespace') ?? []);
  return a.kind === b.kind && stringAt(a, 'metadata', 'name') === stringAt(b, 'metadata', 'name') && first === second;
}

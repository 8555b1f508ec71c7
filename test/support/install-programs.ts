import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findAllPrograms } from '../../src/sandbox/programs.js';
import { findControllerManager } from './paths.js';
import { CACHE, findOptionalPrograms, folderOf, PACKAGES, PATH, skipOrFail } from './programs.js';
import { mustRun } from './run.js';

/** Puts the tests' programs into the user's cache, where there is a micromamba to do it, and names those that are missing. */
export default async function setup() {
  for (const spec of Object.values(PACKAGES)) await installFromConda(spec);
  const programs = { ...findOptionalPrograms(), 'kube-controller-manager': await findControllerManager() };
  const missing = Object.keys(programs).filter((name) => !programs[name]);
  if (missing.length > 0) skipOrFail(`these programs are not installed: ${missing.join(', ')}`);
}

/** Does nothing if the package is in the cache already, or if there is no micromamba. */
export async function installFromConda(spec, flags: string[] = []) {
  const micromamba = findAllPrograms(['micromamba'], PATH)?.micromamba;
  const folder = folderOf(spec);
  if (!micromamba || existsSync(folder)) return;
  mkdirSync(CACHE, { recursive: true });
  const prefix = `${mkdtempSync(join(CACHE, 'installing-'))}/prefix`;
  const channel = ['--override-channels', '--channel=conda-forge'];
  await mustRun(micromamba, ['create', '--yes', `--prefix=${prefix}`, ...channel, ...flags, spec]);
  renameSync(prefix, folder);
  rmSync(dirname(prefix), { recursive: true });
}

import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { allIn } from '../../src/sandbox/programs.js';
import { CACHE, folderOf, PACKAGES, PATH } from './programs.js';
import { mustRun } from './run.js';

/** Puts Helm and actionlint into the user's cache, where there is a micromamba to do it. */
export default async function setup() {
  const micromamba = allIn(['micromamba'], PATH)?.micromamba;
  for (const spec of micromamba ? Object.values(PACKAGES) : []) {
    const folder = folderOf(spec);
    if (existsSync(folder)) continue;
    mkdirSync(CACHE, { recursive: true });
    const prefix = `${mkdtempSync(join(CACHE, 'installing-'))}/prefix`;
    const channel = ['--override-channels', '--channel=conda-forge'];
    await mustRun(micromamba, ['create', '--yes', `--prefix=${prefix}`, ...channel, spec]);
    renameSync(prefix, folder);
    rmSync(dirname(prefix), { recursive: true });
  }
}

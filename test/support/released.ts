// The releases of Outfitter, built from this repository's history, for the tests that run one or upgrade from it.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseObjects, readPackagedObjects } from '../../src/sandbox/seed.js';
import { loadCatalog } from '../../src/sources/catalog/built-in.js';
import { OUTFITTER, ROOT } from './paths.js';
import { CACHE } from './programs.js';
import { mustRun } from './run.js';

const FIRST = 'a4af9ff302d3aed36da5c8f480637d8154ad8b56';

/** The released commits, oldest first. */
export const RELEASES = [FIRST, '2f97bda541a99ba265064d7dbe7c9840be64b2de'];

/** The released commit that starts with this text. */
function findRelease(prefix) {
  const commit = RELEASES.find((release) => release.startsWith(prefix));
  if (!commit) throw new Error(`${prefix} is not a released commit. Those are ${RELEASES.join(' and ')}`);
  return commit;
}

/** Why the release cannot be built from this clone, if it cannot. */
export function whyNoRelease(commit = FIRST) {
  if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: ROOT }).status === 0) return undefined;
  return `the released commit ${commit.slice(0, 7)} is not in this clone's history. Get it with "git fetch --unshallow", or with "fetch-depth: 0" in a workflow`;
}

/** The release's command and CRDs. The first call builds it in the user's cache. */
export async function released(commit) {
  const folder = join(CACHE, `released-${commit}`);
  if (!existsSync(folder)) await build(commit, folder);
  const crds = join(folder, 'crds');
  return {
    program: join(folder, 'dist/cli/main.js'),
    crds: readdirSync(crds).flatMap((file) => parseObjects(readFileSync(join(crds, file), 'utf8'))),
  };
}

/** The command and the CRDs of the release that OUTFITTER_CONTROLLER names, or else those of the working tree. */
export async function controllerUnderTest() {
  const prefix = process.env.OUTFITTER_CONTROLLER;
  if (prefix) return released(findRelease(prefix));
  return { program: OUTFITTER, crds: await readPackagedObjects('crds') };
}

/** A release's built-in add-ons, which need no build. */
export async function releasedCatalog(commit = FIRST) {
  const scratch = mkdtempSync(join(tmpdir(), 'outfitter-released-'));
  try {
    await mustRun('git', ['archive', `--output=${join(scratch, 'addons.tar')}`, commit, 'addons'], { cwd: ROOT });
    await mustRun('tar', ['-xf', 'addons.tar'], { cwd: scratch });
    return await loadCatalog(join(scratch, 'addons'));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The folder gets its name only when it is whole, so an interrupted build is never taken for a finished one. */
async function build(commit, folder) {
  mkdirSync(CACHE, { recursive: true });
  const scratch = mkdtempSync(join(CACHE, 'installing-'));
  const [archive, tree] = [join(scratch, 'source.tar'), join(scratch, 'source')];
  // `npm run` exports this checkout's location, which would point the inner npm at it.
  const { npm_config_local_prefix: _checkout, ...env } = process.env;
  try {
    await mustRun('git', ['archive', '--prefix=source/', `--output=${archive}`, commit], { cwd: ROOT });
    await mustRun('tar', ['-xf', archive], { cwd: scratch });
    await mustRun('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: tree, env });
    await mustRun('npm', ['run', 'build'], { cwd: tree, env });
    renameSync(tree, folder);
  } catch (error) {
    // Another run may have finished the same build first.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

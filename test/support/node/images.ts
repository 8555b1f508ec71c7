import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../../src/lib/json.js';
import { ROOT } from '../paths.js';
import { CACHE, folderOf, PACKAGES } from '../programs.js';
import { serveDownloads } from './downloads.js';
import { Isolated } from './isolated.js';
import { aptSources, packageSettings } from './package-sources.js';
import { DEBIAN, NODEJS } from './requirements.js';

export const IMAGES = {
  OUTFITTER: 'localhost/outfitter:test',
  /** Sleeps. */
  BUSYBOX: 'localhost/busybox:1',
  /** Runs for a second, prints "crashing" and exits with 3. */
  CRASHING: 'localhost/busybox:crashing',
};

const RESULTS = join(CACHE, 'node-images');
const KEEP_MS = 3_600_000;

/** Resolves to a folder with an archive of each image. It builds them again whenever a file that goes into them differs. */
export async function buildImages() {
  const { files, env } = await packageSettings();
  const sources = await aptSources();
  const base = await cached('make-base.sh', [NODEJS, sources], {
    inputs: { debian: DEBIAN, nodejs: folderOf(NODEJS) },
    files: { ...files, 'sources.list': sources },
    env,
  });
  const downloads = await serveDownloads();
  try {
    return await cached(
      'build-images.sh',
      [base, PACKAGES.helm4, PACKAGES.kustomize, PACKAGES.sops, IMAGES, buildContext()],
      {
        inputs: { debian: DEBIAN, base, context: ROOT },
        files,
        env: { ...env, ...IMAGES, BUILD_ARGS: downloads.buildArgs },
      },
    );
  } finally {
    downloads.close();
  }
}

/** The name and the content of the Dockerfile, and of each file that .dockerignore lets through. */
function buildContext() {
  const allowed = readFileSync(join(ROOT, '.dockerignore'), 'utf8').match(/(?<=^!).+/gm)!;
  const read = (path) =>
    statSync(join(ROOT, path)).isDirectory()
      ? readdirSync(join(ROOT, path)).map((name) => read(join(path, name)))
      : [path, readFileSync(join(ROOT, path), 'base64')];
  return ['Dockerfile', '.dockerignore', ...allowed].map(read);
}

/** Runs a script unless its result for this `key` is in the cache, and resolves to the result's folder. */
async function cached(script, key, options) {
  const recipe = readFileSync(join(import.meta.dirname, 'scripts', script), 'utf8');
  const folder = join(RESULTS, `${script}-${sha256(JSON.stringify([recipe, key])).slice(0, 16)}`);
  if (!existsSync(folder)) {
    dropUnused(script);
    const started = Date.now();
    console.error(`Running ${script} for the real node`);
    const build = Isolated.script(script, { network: 'host', ...options });
    try {
      if ((await build.exited) !== 0) throw new Error(`${script} failed:\n${build.tail(60)}`);
      store(build.file('result'), folder);
    } finally {
      await build.remove();
    }
    console.error(`${script} took ${Math.round((Date.now() - started) / 1000)} s`);
  }
  utimesSync(folder, new Date(), new Date());
  return folder;
}

/** Copies and then renames, so that an interrupted copy never looks finished. */
function store(result, folder) {
  const scratch = mkdtempSync(`${folder}-`);
  cpSync(result, join(scratch, 'result'), { recursive: true });
  if (!existsSync(folder)) renameSync(join(scratch, 'result'), folder);
  rmSync(scratch, { recursive: true });
}

/** Results are large. One that was used lately stays, since another checkout may be running on it. */
function dropUnused(script) {
  mkdirSync(RESULTS, { recursive: true });
  for (const name of readdirSync(RESULTS).filter((one) => one.startsWith(script))) {
    const folder = join(RESULTS, name);
    if (Date.now() - statSync(folder).mtimeMs > KEEP_MS) rmSync(folder, { recursive: true, force: true });
  }
}

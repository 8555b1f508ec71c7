import { delimiter, dirname, join } from 'node:path';
import { cacheFolder, findAllPrograms } from '../../src/sandbox/programs.js';

export const CACHE = cacheFolder(process.env);
export const PATH = (process.env.PATH ?? '').split(delimiter);

/** From conda-forge, each into a folder of the cache. */
export const PACKAGES = {
  helm3: 'kubernetes-helm=3.19.0',
  helm4: 'kubernetes-helm=4.2.0',
  actionlint: 'actionlint=1.7.12',
  kustomize: 'kustomize=5.8.1',
  flux: 'flux=2.8.8',
  sops: 'go-sops=3.13.1',
  age: 'age=1.3.1',
};

export const folderOf = (spec) => join(CACHE, spec.replace('=', '-'));

const find = (name, ...folders) => findAllPrograms([name], folders)?.[name];
const from = (spec) => join(folderOf(spec), 'bin');

/** Every program whose absence skips a test, so that `skipOrFail` hears of each. Undefined: it is not installed. */
export function findOptionalPrograms() {
  return {
    helm3: find('helm', from(PACKAGES.helm3)),
    helm4: find('helm', from(PACKAGES.helm4), ...PATH),
    kustomize: find('kustomize', from(PACKAGES.kustomize), ...PATH),
    flux: find('flux', from(PACKAGES.flux), ...PATH),
    sops: find('sops', from(PACKAGES.sops), ...PATH),
    ageKeygen: find('age-keygen', from(PACKAGES.age), ...PATH),
    actionlint: find('actionlint', from(PACKAGES.actionlint), ...PATH),
    promtool: find('promtool', join(CACHE, 'debian/usr/bin'), ...PATH),
    prometheus: find('prometheus', join(CACHE, 'debian/usr/bin'), ...PATH),
    registry: find('docker-registry', join(CACHE, 'debian/usr/bin'), ...PATH),
    sshd: find('sshd', join(CACHE, 'debian/usr/sbin')),
    chromium: process.env.OUTFITTER_CHROMIUM ?? find('chromium', ...PATH) ?? find('google-chrome', ...PATH),
  };
}

/** Says that tests are skipped for want of a program. With OUTFITTER_REQUIRE_PROGRAMS, which `.ci/run` sets, it throws. */
export function skipOrFail(cause) {
  if (process.env.OUTFITTER_REQUIRE_PROGRAMS) throw new Error(`OUTFITTER_REQUIRE_PROGRAMS is set, and ${cause}`);
  console.warn(`Some tests are skipped: ${cause}`);
}

const found = findOptionalPrograms();
export const HELM = { 3: found.helm3, 4: found.helm4 };
export const KUSTOMIZE = found.kustomize;
export const FLUX = found.flux;
export const SOPS = found.sops;
export const AGE_KEYGEN = found.ageKeygen;
export const ACTIONLINT = found.actionlint;
export const PROMTOOL = found.promtool;
export const PROMETHEUS = found.prometheus;
export const REGISTRY = found.registry;
export const SSHD = found.sshd;
export const CHROMIUM = found.chromium;

/** The PATH for the controller and the commands. */
export const PROGRAMS_PATH = [
  ...[HELM[4], KUSTOMIZE, SOPS].filter((path) => path !== undefined).map(dirname),
  ...PATH,
].join(delimiter);

import { dirname, join, resolve } from 'node:path';
import { findAllPrograms, findPrograms } from '../../src/sandbox/programs.js';

export const ROOT = resolve(import.meta.dirname, '../..');

/** The built command. `npm test` builds it first. */
export const OUTFITTER = join(ROOT, 'dist/cli/main.js');

/** Other people's manifests and Cluster API's CRDs. Tests that need them are skipped without it. */
export const CORPUS = process.env.OUTFITTER_CORPUS ? resolve(ROOT, process.env.OUTFITTER_CORPUS) : undefined;

export const SEARCH = { env: process.env, progress: (message) => console.error(message) };

export async function kubectlPath() {
  return (await findPrograms(['kubectl'], SEARCH)).kubectl;
}

/** It lies beside the API server. The envtest release has none. */
export async function findControllerManager() {
  const apiServer = (await findPrograms(['kube-apiserver'], SEARCH))['kube-apiserver'];
  return findAllPrograms(['kube-controller-manager'], [dirname(apiServer)])?.['kube-controller-manager'];
}

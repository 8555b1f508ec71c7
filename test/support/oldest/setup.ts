import { join } from 'node:path';
import { findAllPrograms } from '../../../src/sandbox/programs.js';
import { installFromConda } from '../install-programs.js';
import { SEARCH } from '../paths.js';
import { folderOf, skipOrFail } from '../programs.js';
import { startSharedServers } from '../shared-servers.js';

/** The oldest Kubernetes that the chart accepts. A test compares it with the chart's `kubeVersion`. */
const VERSION = '1.30.3';
const SERVER = `kubernetes-server=${VERSION}`;

/** Installs that Kubernetes, starts the shared servers on it, and tells the workers where it is. */
export default async function setup(project) {
  await installFromConda(SERVER, [`kubernetes-client=${VERSION}`, 'etcd=3.4.16']);
  const folder = join(folderOf(SERVER), 'bin');
  if (!findAllPrograms(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'], [folder]))
    return skipOrFail(`Kubernetes ${VERSION} is not in ${folder}. With micromamba on PATH, the tests install it`);
  project.provide('oldestKubernetes', folder);
  return startSharedServers(project, { ...SEARCH, env: { ...process.env, KUBEBUILDER_ASSETS: folder } });
}

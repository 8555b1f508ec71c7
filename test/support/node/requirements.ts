import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findAllPrograms, findPrograms } from '../../../src/sandbox/programs.js';
import { SEARCH } from '../paths.js';
import { CACHE, folderOf, PACKAGES } from '../programs.js';
import { SYSTEM_PATH } from './isolated.js';

/** Where `.ci/debian-programs` unpacks the container runtime and the image tools. */
export const DEBIAN = join(CACHE, 'debian-node');

/** The Node.js of the base image, from conda-forge. */
export const NODEJS = 'nodejs=24.16.0';

/** The programs that go into the image, at the Dockerfile's versions. They may be installed after this module has loaded. */
export const HELM = join(folderOf(PACKAGES.helm4), 'bin/helm');
export const KUSTOMIZE = join(folderOf(PACKAGES.kustomize), 'bin/kustomize');

export const kubernetesFolder = async () => dirname((await findPrograms(['kube-apiserver'], SEARCH))['kube-apiserver']);

const missing = (names, folders) => names.filter((name) => !findAllPrograms([name], folders)).join(', ');

/** Why this machine cannot run a node, if it cannot. No code of the node runs here, so a fault in it is never a skip. */
export function machineObstacle() {
  if (process.platform !== 'linux') return 'this is not Linux';
  if (process.getuid!() !== 0) return 'only root can map the users of its namespace';
  if (!/^ID=debian$/m.test(readFileSync('/etc/os-release', 'utf8'))) return 'this is not Debian';
  const tools = missing(['unshare', 'nsenter', 'mount', 'perl'], SYSTEM_PATH);
  if (tools) return `${tools} must be installed`;
  const probe = spawnSync('unshare', ['--mount', '--pid', '--fork', 'unshare', '--user', '--net', 'true'], {
    env: { PATH: SYSTEM_PATH.join(':') },
    encoding: 'utf8',
  });
  if (probe.status !== 0) return `namespaces are not allowed (${probe.stderr.trim()})`;
  if (!/^\s*0\s+0\s+4294967295$/m.test(readFileSync('/proc/self/uid_map', 'utf8')))
    return 'this is a user namespace already, with no ids to spare';
  return undefined;
}

export async function missingProgram() {
  if (!existsSync(DEBIAN)) return 'containerd, runc and buildah are missing: run .ci/debian-programs';
  if (![HELM, KUSTOMIZE, folderOf(NODEJS)].every(existsSync))
    return 'Helm, kustomize or Node.js 24 is missing: put micromamba on PATH';
  const folder = await kubernetesFolder();
  const servers = missing(['etcd', 'kubelet', 'kube-scheduler', 'kube-controller-manager'], [folder]);
  return servers ? `${folder} lacks ${servers}` : undefined;
}

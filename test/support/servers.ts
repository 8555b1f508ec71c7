import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ignoring } from '../../src/kube/errors.js';
import { pathOf } from '../../src/kube/paths.js';
import { connectTo } from '../../src/sandbox/access.js';
import { parseObjects, readPackagedObjects, seed, standInClusterCrd } from '../../src/sandbox/seed.js';
import { AuditLog } from './audit-log.js';
import { CORPUS, kubectlPath } from './paths.js';
import { run } from './run.js';

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [{ level: 'None', users: ['admin', 'system:apiserver', 'system:anonymous'] }, { level: 'Metadata' }],
};

const API_VERSIONS = {
  'apps/v1': ['DaemonSet', 'Deployment', 'StatefulSet'],
  'batch/v1': ['Job'],
  'rbac.authorization.k8s.io/v1': ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
  'admissionregistration.k8s.io/v1': ['ValidatingWebhookConfiguration'],
  'scheduling.k8s.io/v1': ['PriorityClass'],
  'apiextensions.k8s.io/v1': ['CustomResourceDefinition'],
  'cluster.x-k8s.io/v1beta2': ['Cluster'],
  'outfitter.cluster.x-k8s.io/v1alpha1': [
    'ClusterResourceSet',
    'AddonBinding',
    'AddonCatalog',
    'AddonApproval',
    'AddonHistory',
    'AddonNotifier',
  ],
};

/**
 * Prepares an API server with an audit log. Tests act as `admin`, who is left out of it; the controller acts as
 * `outfitter`. `info` is plain data, so that it can be handed to other processes.
 */
export async function prepareAudited(sandbox, name, options: any = {}) {
  const [policy, auditFile] = [join(sandbox.folder, `${name}-policy.json`), join(sandbox.folder, `${name}-audit.log`)];
  writeFileSync(policy, JSON.stringify(AUDIT_POLICY));
  const flags = [`--audit-policy-file=${policy}`, `--audit-log-path=${auditFile}`, '--audit-log-maxsize=0'];
  const process = await sandbox.prepareServer(name, { ...options, flags: [...flags, ...(options.flags ?? [])] });
  const info = {
    access: process.access,
    controllerAccess: { ...process.access, user: await process.authority.clientCertificate('outfitter') },
    authority: process.authority.pair,
    kubeconfigFile: process.kubeconfigFile,
    auditFile,
  };
  return new Server(info, process);
}

export async function startAudited(sandbox, name, options?) {
  const server = await prepareAudited(sandbox, name, options);
  await server.process.start();
  return server;
}

/** Cluster API's real Cluster CRD when the corpus is at hand, and otherwise a stand-in. */
export function clusterCrd(): any {
  return CORPUS ? realCrd('cluster.x-k8s.io_clusters.yaml') : standInClusterCrd();
}

const realCrds = new Map<string, string>();

/** One of Cluster API's CRDs from the corpus, less its descriptions, which are most of it and validate nothing. */
export function realCrd(file): any {
  if (!realCrds.has(file)) {
    const [crd] = parseObjects(readFileSync(join(CORPUS!, 'capi', file), 'utf8'));
    const lean = (key, value) => (key === 'description' && typeof value === 'string' ? undefined : value);
    realCrds.set(file, JSON.stringify(crd, lean));
  }
  return JSON.parse(realCrds.get(file)!);
}

let ourCrds;

export async function makeManagement(server, crd = clusterCrd()) {
  await server.apply([crd, ...(await (ourCrds ??= readPackagedObjects('crds')))]);
  return server;
}

/** A test's client for an API server. A kind is named alone if it is well known, or as `group/version Kind`. */
export class Server {
  connection;
  auditLog;

  constructor(
    public info,
    public process?,
  ) {
    this.connection = connectTo(info.access);
    this.auditLog = new AuditLog(info.auditFile);
  }

  get client() {
    return this.connection.client;
  }

  async path(type, name?, namespace?) {
    const kind = type.split(' ').at(-1);
    const known = Object.keys(API_VERSIONS).find((version) => API_VERSIONS[version].includes(kind)) ?? 'v1';
    const apiVersion = type.includes(' ') ? type.split(' ')[0] : known;
    const served = await this.connection.discovery.find(apiVersion, kind);
    if (!served) throw new Error(`${type} is not served`);
    return pathOf(
      { apiVersion, plural: served.plural },
      { name, namespace: served.namespaced ? namespace : undefined },
    );
  }

  async get(type, name, namespace?) {
    return this.client.get(await this.path(type, name, namespace));
  }

  async list(type, namespace?, labelSelector?) {
    return (await this.client.list(await this.path(type, undefined, namespace), { query: { labelSelector } })).items;
  }

  apply(objects, namespace?) {
    return seed(this.connection, typeof objects === 'string' ? parseObjects(objects) : [objects].flat(), namespace);
  }

  async patch(type, name, namespace, patch, subresource = '') {
    return this.client.mergePatch((await this.path(type, name, namespace)) + subresource, patch, {
      query: { fieldManager: 'tester' },
    });
  }

  async delete(type, name, namespace?) {
    const query = { propagationPolicy: 'Background' };
    return this.client.request('DELETE', await this.path(type, name, namespace), { query }).catch(ignoring(404));
  }

  deleteAll(type, namespace) {
    return this.delete(type, undefined, namespace);
  }

  createNamespace(name) {
    return this.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  }

  /** Stands in for the namespace controller, for a Namespace that has been deleted. */
  async finalizeNamespace(name) {
    const body = { ...(await this.get('Namespace', name)), spec: { finalizers: [] } };
    await this.client.request('PUT', `/api/v1/namespaces/${name}/finalize`, { body });
  }

  async kubectl(args, input?) {
    const cache = `${this.info.kubeconfigFile}-cache`;
    return run(await kubectlPath(), ['--kubeconfig', this.info.kubeconfigFile, '--cache-dir', cache, ...args], {
      input,
    });
  }

  /** The controller's requests whose URL holds `text`, from the server's audit log. */
  requests(text = '') {
    return this.auditLog.requests(text);
  }

  writes(text = '') {
    return this.requests(text).filter(
      ({ verb, uri }) => !['get', 'list', 'watch'].includes(verb) && !uri.includes('dryRun'),
    );
  }

  close() {
    this.connection.close();
  }
}

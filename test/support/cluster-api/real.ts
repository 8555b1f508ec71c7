// Cluster API's own managers, with their CRDs and webhooks, and clusterctl. Their paths come from the environment.
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freePort, startChild } from '../../../src/sandbox/child.js';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { run } from '../run.js';
import { base64, eventually } from '../scenario.js';
import { CAPI, CLUSTERCTL_LABEL } from './providers.js';

export const CORE_PROGRAMS = ['OUTFITTER_CAPI_MANAGER', 'OUTFITTER_CAPI_CONFIG', 'OUTFITTER_CLUSTERCTL'];
export const GATES = '--feature-gates=ClusterTopology=true,RuntimeSDK=true';

/** The variable that names each manager, and its folder `config`, from that of the core manager. */
export const CORE = { name: 'core', variable: 'OUTFITTER_CAPI_MANAGER', config: '.' };
export const KUBEADM = [
  { name: 'control-plane', variable: 'OUTFITTER_KUBEADM_CONTROL_PLANE', config: '../controlplane/kubeadm/config' },
  { name: 'bootstrap', variable: 'OUTFITTER_KUBEADM_BOOTSTRAP', config: '../bootstrap/kubeadm/config' },
];

const configPath = ({ config }, ...path) => join(process.env.OUTFITTER_CAPI_CONFIG!, config, ...path);
const readObjects = (file): any[] => parseObjects(readFileSync(file, 'utf8'));

export function realCrds(manager = CORE) {
  const labels = { ...CLUSTERCTL_LABEL, ...(manager !== CORE && { [CAPI]: 'v1beta2' }) };
  return readdirSync(configPath(manager, 'crd/bases'))
    .flatMap((file) => readObjects(configPath(manager, 'crd/bases', file)))
    .map((crd) => ({ ...crd, metadata: { ...crd.metadata, labels } }));
}

/** Resolves to the function that stops it. */
export async function startRealManager(server, manager = CORE) {
  const folder = mkdtempSync(join(dirname(server.info.kubeconfigFile), `${manager.name}-`));
  const { cert, key } = await server.process.authority.serverCertificate();
  writeFileSync(join(folder, 'tls.crt'), cert);
  writeFileSync(join(folder, 'tls.key'), key);
  const [webhooks, health] = [await freePort(), await freePort()];
  const flags = [
    `--kubeconfig=${server.info.kubeconfigFile}`,
    GATES,
    `--webhook-port=${webhooks}`,
    `--webhook-cert-dir=${folder}`,
    `--health-addr=127.0.0.1:${health}`,
    '--diagnostics-address=0',
  ];
  const child = startChild(process.env[manager.variable]!, flags, join(folder, 'manager.log'));
  await eventually(async () => {
    if (!(await fetch(`http://127.0.0.1:${health}/readyz`).catch(() => undefined))?.ok)
      throw new Error(child.lastOutput());
  }, 120_000);
  const onLoopback = ({ clientConfig, ...hook }) => ({
    ...hook,
    clientConfig: {
      url: `https://127.0.0.1:${webhooks}${clientConfig.service.path}`,
      caBundle: base64(server.info.access.ca),
    },
  });
  await server.apply(
    readObjects(configPath(manager, 'webhook/manifests.yaml')).map((configuration) => ({
      ...configuration,
      metadata: { name: `${manager.name}-${configuration.metadata.name}` },
      webhooks: configuration.webhooks.map(onLoopback),
    })),
  );
  return () => child.stop();
}

export function clusterctl(args, home) {
  return run(process.env.OUTFITTER_CLUSTERCTL, args, { env: { HOME: home, CLUSTERCTL_DISABLE_VERSIONCHECK: 'true' } });
}

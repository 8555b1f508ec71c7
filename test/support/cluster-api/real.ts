// Cluster API's own manager, with its CRDs and webhooks, and clusterctl. Their paths come from the environment.
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';
import { freePort, startChild } from '../../../src/sandbox/child.js';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { run } from '../run.js';
import { base64, eventually } from '../scenario.js';
import { CLUSTERCTL_LABEL } from './providers.js';

const NAMES = ['OUTFITTER_CAPI_MANAGER', 'OUTFITTER_CAPI_CONFIG', 'OUTFITTER_CLUSTERCTL'];
const [MANAGER = '', CONFIG = '', CLUSTERCTL = ''] = NAMES.map((name) => process.env[name]);

export const GATES = '--feature-gates=ClusterTopology=true,RuntimeSDK=true';

/** Why the real manager cannot run here, if it cannot. */
export function whyNoClusterApi() {
  const unset = NAMES.filter((name) => !process.env[name]);
  if (unset.length > 0) return `${unset.join(', ')} not set: see docs/testing.md`;
  if (Object.keys(networkInterfaces()).some((name) => name !== 'lo'))
    return "Cluster API's webhook server binds every address. `npm run test:capi` gives it a network namespace of its own";
  return undefined;
}

const objectsOf = (...path): any[] => parseObjects(readFileSync(join(CONFIG, ...path), 'utf8'));

export const realCrds = () =>
  readdirSync(join(CONFIG, 'crd/bases'))
    .flatMap((file) => objectsOf('crd/bases', file))
    .map((crd) => ({ ...crd, metadata: { ...crd.metadata, labels: CLUSTERCTL_LABEL } }));

export async function startRealManager(server) {
  const folder = mkdtempSync(join(dirname(server.info.kubeconfigFile), 'capi-'));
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
  const manager = startChild(MANAGER, flags, join(folder, 'manager.log'));
  await eventually(async () => {
    if (!(await fetch(`http://127.0.0.1:${health}/readyz`).catch(() => undefined))?.ok)
      throw new Error(manager.lastOutput());
  }, 120_000);
  const onLoopback = ({ clientConfig, ...hook }) => ({
    ...hook,
    clientConfig: {
      url: `https://127.0.0.1:${webhooks}${clientConfig.service.path}`,
      caBundle: base64(server.info.access.ca),
    },
  });
  await server.apply(
    objectsOf('webhook/manifests.yaml').map((one) => ({ ...one, webhooks: one.webhooks.map(onLoopback) })),
  );
  return () => manager.stop();
}

export function clusterctl(args, home) {
  return run(CLUSTERCTL, args, { env: { HOME: home, CLUSTERCTL_DISABLE_VERSIONCHECK: 'true' } });
}

// A stand-in for the kubelets, for one image: it runs a maker's program as a process for each Pod of that image.
// The process gets the Pod's arguments, variables, ConfigMap volumes and token, in a root folder that has nothing else.
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startChild } from '../../../src/sandbox/child.js';
import { repeat } from './providers.js';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** `program` must be statically linked. `hosts` is the Node's hosts file. */
export function runPods(server, { image, program, hosts }) {
  const running = new Map<string, any>();
  const logFiles: string[] = [];

  async function start(pod) {
    const root = mkdtempSync(join(dirname(server.info.kubeconfigFile), 'pod-'));
    for (const [path, text] of Object.entries({ '/etc/hosts': hosts, ...(await volumeFiles(server, pod)) })) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    copyFileSync(program, join(root, 'program'));
    const [{ args, env = [] }] = pod.spec.containers;
    const { hostname, port } = new URL(server.info.access.url);
    const variables = [
      `KUBERNETES_SERVICE_HOST=${hostname}`,
      `KUBERNETES_SERVICE_PORT=${port}`,
      ...env.map(({ name, value }) => `${name}=${value}`),
    ];
    logFiles.push(`${root}.log`);
    return startChild('env', ['-i', ...variables, 'unshare', `--root=${root}`, '/program', ...args], `${root}.log`);
  }

  const stopLooking = repeat(async () => {
    const all = await server.list('Pod');
    const pods = all.filter(({ spec }) => spec.containers[0].image.includes(image));
    for (const [uid, child] of running) {
      if (pods.some(({ metadata }) => metadata.uid === uid)) continue;
      running.delete(uid);
      await child.stop();
    }
    for (const pod of pods) if (!running.has(pod.metadata.uid)) running.set(pod.metadata.uid, await start(pod));
  });

  return {
    /** How many processes have been started, one for each Pod. */
    started: () => logFiles.length,
    logs: () => logFiles.map((file) => readFileSync(file, 'utf8')).join(''),
    /** The last output of each process that has ended though its Pod is there. None is restarted. */
    crashes: () => [...running.values()].filter((child) => !child.running()).map((child) => child.lastOutput()),
    async stop() {
      await stopLooking();
      await Promise.all([...running.values()].map((child) => child.stop()));
    },
  };
}

/** The files of a Pod's ConfigMap and Secret volumes and of its ServiceAccount, as they are when it starts. */
async function volumeFiles(server, { metadata: { namespace }, spec }) {
  const account = await server.path('ServiceAccount', spec.serviceAccountName, namespace);
  const { status } = await server.client.request('POST', `${account}/token`, { body: { spec: {} } });
  const files: Record<string, string | Buffer> = {
    [`${ACCOUNT}/token`]: status.token,
    [`${ACCOUNT}/ca.crt`]: server.info.access.ca,
    [`${ACCOUNT}/namespace`]: namespace,
  };
  for (const { name, mountPath } of spec.containers[0].volumeMounts) {
    if (mountPath === ACCOUNT) continue;
    const { configMap, secret } = spec.volumes.find((volume) => volume.name === name);
    if (!configMap && !secret) throw new Error(`the stand-in kubelet cannot mount the volume ${name}`);
    const { data } = await server.get(secret ? 'Secret' : 'ConfigMap', secret?.secretName ?? configMap.name, namespace);
    for (const [key, text] of Object.entries<string>(data))
      files[`${mountPath}/${key}`] = Buffer.from(text, secret ? 'base64' : 'utf8');
  }
  return files;
}

// A platform of ten makers' charts, from the folder that OUTFITTER_CHARTS names.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { HELM } from '../../support/programs.js';
import { mustRun } from '../../support/run.js';
import { timed } from './measure.js';

/** Each chart's namespace, and its values. Every chart has a value of the cluster's own, where `OWN` stands. */
const CHARTS = {
  cilium: ['kube-system', 'k8sServiceHost: OWN.example.com'],
  'cert-manager': ['cert-manager', 'crds: {enabled: true}\npodLabels: {cluster: OWN }'],
  'ingress-nginx': ['ingress-nginx', 'controller: {podLabels: {cluster: OWN } }'],
  'metrics-server': ['kube-system', 'podLabels: {cluster: OWN }'],
  'aws-ebs-csi-driver': ['kube-system', 'controller: {k8sTagClusterId: OWN }'],
  'aws-load-balancer-controller': ['kube-system', 'clusterName: OWN'],
  'external-dns': ['external-dns', 'txtOwnerId: OWN'],
  keda: ['keda', 'clusterName: OWN'],
  'cluster-autoscaler': ['kube-system', 'autoDiscovery: {clusterName: OWN }'],
  'fluent-bit': ['logging', 'podLabels: {cluster: OWN }'],
};

const FOLDER = process.env.OUTFITTER_CHARTS;

const found = Object.entries(CHARTS).map(([name, [namespace, values]]) => {
  const archives = FOLDER ? readdirSync(FOLDER).sort() : [];
  const file = archives.findLast((archive) => new RegExp(`^${name}-v?\\d.*\\.tgz$`).test(archive));
  return { name, namespace, values, file: file!, version: file?.slice(name.length + 1, -'.tgz'.length) };
});

/** Undefined unless all ten archives are there. */
export const PLATFORM = found.every(({ file }) => file) ? found : undefined;

export async function publishPlatform(remotes) {
  for (const { file } of found) cpSync(join(FOLDER!, file), join(remotes.folder, 'charts', file));
  await remotes.helm('repo', 'index', 'charts');
}

/** The spec of the set for one chart. */
export function setFor({ name, namespace, values, version }, remotes, secretRef) {
  const chart = { repository: `${remotes.url}/charts`, name, version, secretRef };
  const valuesTemplate = values.replace('OWN', '{{cluster.name}}');
  return { prune: true, resources: [{ kind: 'HelmChart', name, namespace, chart, valuesTemplate }] };
}

/** Milliseconds for one `helm template` for each chart and cluster, two at a time. */
export function bareHelm(charts, clusters) {
  const template = ({ name, namespace, values, file }, cluster) => {
    const flags = [`--namespace=${namespace}`, '--kube-version=v1.34.3', '--include-crds', '--skip-tests'];
    const input = values.replace('OWN', cluster);
    return mustRun(HELM[4], ['template', name, join(FOLDER!, file), ...flags, '--values=-'], { input, env: {} });
  };
  const runs = clusters.flatMap((cluster) =>
    charts.map((chart) => () => template(chart, cluster).then(() => undefined)),
  );
  return timed(() => new PQueue({ concurrency: 2 }).addAll(runs));
}

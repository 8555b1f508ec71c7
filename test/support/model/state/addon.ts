// The add-on that a sequence installs: its chart, its folder, and the objects that each of its revisions gives a cluster.
import { configMap, deployment, manifests } from '../../scenario.js';

/** Each number counts the changes to one input of the set. */
export interface Revision {
  /** The chart's minor version. */
  chart: number;
  /** One of the chart's values. */
  level: number;
  /** The commit of the Directory. */
  folder: number;
  /** What a patch adds to every object. */
  patch: number;
  /** The value in the canary's layer, and that in production's. */
  canary: number;
  production: number;
  /** A value that adds a Deployment, which never becomes ready, and renames the Secret `looked-up`. */
  isBroken: boolean;
}

export const FIRST_REVISION: Revision = {
  chart: 1,
  level: 1,
  folder: 1,
  patch: 1,
  canary: 0,
  production: 0,
  isBroken: false,
};

/** What stays the same throughout a sequence. */
export interface Shape {
  /** The chart's Secrets that have a generated value. `key` has one only on a cluster that is labelled for it. */
  secrets: ('random' | 'looked-up' | 'key')[];
  /** A ConfigMap shows the Kubernetes version. Otherwise only the chart's `kubeVersion` reads it. */
  showsVersion: boolean;
  hasRange: boolean;
  hasDirectory: boolean;
  /** Each tier has a layer, which also gives the patch, an exact version and the folder in place of the set's own. */
  hasLayers: boolean;
  /** `level` is in a value file for each tier. */
  hasValueFiles: boolean;
  /** The folder and the value files are encrypted with SOPS, anew in each commit. */
  isEncrypted: boolean;
  rollout: 'none' | 'Automatic' | 'Manual';
  deletionPolicy: 'Orphan' | 'Delete';
}

export type Tier = 'canary' | 'production';

/** Whether Helm is given another chart or other values. Nothing else may replace a generated value. */
export function isChartChange(from: Revision, to: Revision, tier: Tier) {
  return from[tier] !== to[tier] || from.chart !== to.chart || from.level !== to.level || from.isBroken !== to.isBroken;
}

export const chartVersion = (minor) => `1.${minor}.0`;

const CHART_STAMP =
  'chart {{ .Chart.Version }}, level {{ .Values.level }}, layer {{ .Values.layer }}, broken {{ .Values.broken }}';
const stamped = (stamp) => ({ annotations: { stamp } });

const secretTemplate = (name, value) => `apiVersion: v1
kind: Secret
metadata:
  name: ${name}
  annotations: {stamp: "${CHART_STAMP}"}
${value}
`;

const SECRET_TEMPLATES = {
  random: secretTemplate('random', 'data: {value: {{ randAlphaNum 16 | b64enc }} }'),
  'looked-up':
    '{{- $name := ternary "looked-up-renamed" "looked-up" .Values.broken }}\n' +
    '{{- $found := lookup "v1" "Secret" .Release.Namespace $name }}\n' +
    secretTemplate('{{ $name }}', 'data: {value: {{ dig "data" "value" (randAlphaNum 16 | b64enc) $found }} }'),
  key: secretTemplate(
    'key',
    'stringData: {value: "{{ ternary (randAlphaNum 32) "none" (eq .Values.key "wanted") | sha256sum }}" }',
  ),
};

/** `apiGroup` is the API that the chart asks about. It also keeps two sequences' charts apart. */
export function chartFiles(shape: Shape, minor, apiGroup) {
  const facts = {
    api: `{{ .Capabilities.APIVersions.Has \`${apiGroup}/v1\` }}`,
    ...(shape.showsVersion && { version: '{{ .Capabilities.KubeVersion.Version }}' }),
  };
  return {
    'Chart.yaml': `apiVersion: v2\nname: app\nversion: ${chartVersion(minor)}\nkubeVersion: '>=1.20.0'\n`,
    'templates/maps.yaml': manifests(
      configMap('facts', facts, stamped(CHART_STAMP)),
      configMap(`only-in-chart-${minor}`, {}, stamped(CHART_STAMP)),
    ),
    'templates/fixed.yaml': secretTemplate('fixed', 'data: {value: Zml4ZWQ=}'),
    'templates/broken.yaml': `{{- if .Values.broken }}\n${manifests(deployment('never-ready'))}{{- end }}\n`,
    ...Object.fromEntries(shape.secrets.map((name) => [`templates/${name}.yaml`, SECRET_TEMPLATES[name]])),
  };
}

export function folderManifests(commit) {
  const metadata = stamped(`folder ${commit}`);
  return manifests(configMap('from-folder', {}, metadata), configMap(`only-in-folder-${commit}`, {}, metadata));
}

/** Says which revision a live object is from. */
export function stampOf({ metadata }) {
  return `${metadata.annotations?.stamp}, patch ${metadata.annotations?.patch}`;
}

/** The stamp of each ConfigMap and Secret that the revision has, by name. */
export function stampsAt(shape: Shape, revision: Revision, tier: Tier) {
  const { chart, level, folder, patch, isBroken } = revision;
  const secrets = shape.secrets.map((name) => (name === 'looked-up' && isBroken ? 'looked-up-renamed' : name));
  const stamps = new Map<string, string>();
  for (const name of ['facts', `only-in-chart-${chart}`, 'fixed', ...secrets])
    stamps.set(
      name,
      `chart ${chartVersion(chart)}, level ${level}, layer ${revision[tier]}, broken ${isBroken}, patch ${patch}`,
    );
  if (shape.hasDirectory)
    for (const name of ['from-folder', `only-in-folder-${folder}`])
      stamps.set(name, `folder ${folder}, patch ${patch}`);
  return stamps;
}

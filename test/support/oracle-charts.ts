// Charts that use each thing that Helm offers a chart, for the comparison with Helm itself.
const configMap = (name, data) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${data.replace(/^\s*/gm, '  ')}\n`;

const crd = (kind, more = '') => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ${kind.toLowerCase()}s.oracle.example.com
  annotations: {${more}}
spec:
  group: oracle.example.com
  scope: Namespaced
  names: {kind: ${kind}, plural: ${kind.toLowerCase()}s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`;

const POD = '{restartPolicy: Never, containers: [{name: task, image: "example.com/task:{{ .Values.level }}"}]}';
const BODIES = {
  Job: ['batch/v1', `spec: {template: {spec: ${POD}}}`],
  Pod: ['v1', `spec: ${POD}`],
  ConfigMap: ['v1', 'data: {level: "{{ .Values.level }}"}'],
  Secret: ['v1', 'stringData: {token: "{{ randAlphaNum 8 }}"}'],
  ServiceAccount: ['v1', ''],
  ClusterRole: ['rbac.authorization.k8s.io/v1', 'rules: []'],
  Gadget: ['oracle.example.com/v1', 'spec: {level: {{ .Values.level }}}'],
};

export const hook = (kind, name, events, { weight = '0', policy = '', body = BODIES[kind][1] } = {}) => `---
apiVersion: ${BODIES[kind][0]}
kind: ${kind}
metadata:
  name: ${name}
  annotations:
    helm.sh/hook: ${events}
    helm.sh/hook-weight: "${weight}"
    ${policy && `helm.sh/hook-delete-policy: ${policy}`}
${body}
`;

const subchart = (name, files, more = '') =>
  Object.fromEntries(
    Object.entries({ 'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 0.1.0\n${more}`, ...files }).map(
      ([path, text]) => [`charts/${name}/${path}`, text],
    ),
  );

/** Subcharts, files, functions, capabilities and the release's facts. */
export const TEMPLATING = {
  'Chart.yaml': `apiVersion: v2
name: app
version: 1.0.0
appVersion: "7.1"
kubeVersion: ">=1.30.0-0"
dependencies:
  - {name: shared, version: 0.1.0}
  - {name: part, version: 0.1.0, alias: left, import-values: [{child: offered, parent: imported}]}
  - {name: part, version: 0.1.0, alias: right, condition: right.enabled}
  - {name: extra, version: 0.1.0, tags: [extras]}
`,
  'values.yaml': `level: 1
dropped: {by: default}
big: 10000000
global: {region: north}
tags: {extras: true}
right: {enabled: true}
line: '{{ .Release.Name }} has policy/v1beta1: {{ .Capabilities.APIVersions.Has "policy/v1beta1" }}'
`,
  'values.schema.json': '{"type": "object", "required": ["level"], "properties": {"level": {"type": "integer"}}}',
  'files/a.conf': 'naïve = yes\r\n',
  'files/b.conf': 'level = {{ .Values.level }}\n',
  'crds/gadget.yaml': crd('Gadget', 'helm.sh/hook: pre-install'),
  'templates/NOTES.txt': 'Installed {{ .Release.Name }}',
  'templates/_names.tpl': '{{ define "app.name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}',
  'templates/release.yaml': configMap(
    '{{ include "app.name" . }}',
    `install: "{{ .Release.IsInstall }}"
    upgrade: "{{ .Release.IsUpgrade }}"
    revision: "{{ .Release.Revision }}"
    next: "{{ add1 $.Release.Revision }}"
    where: {{ .Release.Namespace }}/{{ .Release.Service }}/{{ .Template.Name }}
    chart: {{ .Chart.Version }}/{{ .Chart.AppVersion }}
    level: {{ required "a level is needed" .Values.level | quote }}
    values: {{ pick .Values "dropped" "big" "imported" | toJson | quote }}
    library: {{ include "shared.greeting" . }}
    line: {{ tpl .Values.line . | quote }}
    file: {{ tpl (.Files.Get "files/b.conf") . | quote }}`,
  ),
  'templates/capabilities.yaml': configMap(
    'capabilities',
    `version: {{ .Capabilities.KubeVersion.Major }}.{{ .Capabilities.KubeVersion.Minor }}/{{ semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
    dropped: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
    served: "{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}"
    subresource: "{{ .Capabilities.APIVersions.Has "v1/Eviction" }}"
    own: "{{ .Capabilities.APIVersions.Has "oracle.example.com/v1/Gadget" }}"
    computed: "{{ range list "batch/v1" "batch/v1beta1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
    listed: "{{ has "extensions/v1beta1" .Capabilities.APIVersions }}"`,
  ),
  'templates/files.yaml': configMap('files', '{{- (.Files.Glob "files/*").AsConfig | nindent 2 }}'),
  'templates/list.yaml':
    'apiVersion: v1\nkind: List\nitems:\n  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: listed}}\n',
  'templates/gadget.yaml':
    'apiVersion: oracle.example.com/v1\nkind: Gadget\nmetadata: {name: first}\nspec: {level: {{ .Values.level }}}\n',
  'templates/kept.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}\n',
  'templates/passing.yaml': `{{ if eq (int .Values.level) 1 }}\n${configMap('only-at-first', 'a: b')}{{ end }}`,
  'templates/tests/probe.yaml': hook('Pod', 'probe', 'test'),
  ...subchart(
    'shared',
    { 'templates/_all.tpl': '{{ define "shared.greeting" }}hello {{ .Values.global.region }}{{ end }}' },
    'type: library\n',
  ),
  ...subchart('part', {
    'values.yaml': 'offered: {colour: green}',
    'crds/widget.yaml': crd('Widget', 'copy: same'),
    'templates/part.yaml': configMap(
      '{{ .Chart.Name }}',
      'region: {{ .Values.global.region }}\nrevision: "{{ .Release.Revision }}"',
    ),
  }),
  ...subchart('extra', {
    'crds/gadget.yaml': crd('Gadget', 'helm.sh/hook: pre-install'),
    'templates/extra.yaml': configMap('extra', 'a: b'),
  }),
};

/** `lookup`, and values that are generated. */
export const GENERATING = {
  'values.yaml': `level: 1\nline: '{{ (lookup "v1" "Namespace" "" "kube-system").metadata.name }}'`,
  'templates/password.yaml': `{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data:
  kept: {{ dig "data" "kept" (randAlphaNum 20 | b64enc) $old }}
  renewed: {{ randAlphaNum 20 | b64enc }}
`,
  'templates/tls.yaml': `{{- $ca := genCA "oracle" 1 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
stringData: {ca.crt: {{ $ca.Cert | quote }}}
`,
  'templates/found.yaml': configMap(
    'found',
    `level: "{{ .Values.level }}"
    missing: "{{ lookup "v1" "ConfigMap" "default" "absent" | len }}"
    port: "{{ range (lookup "v1" "Service" "default" "kubernetes").spec.ports }}{{ add .port 1 }} {{ kindOf .port }}{{ end }}"
    listed: "{{ range (lookup "v1" "Namespace" "" "").items }}{{ if hasPrefix "kube-" .metadata.name }}{{ .kind }}/{{ .metadata.name }} {{ end }}{{ end }}"
    chained: {{ (lookup "v1" "Service" (lookup "v1" "Namespace" "" "default").metadata.name "kubernetes").spec.type }}
    piped: {{ ("kube-public" | lookup "v1" "Namespace" "").status.phase }}
    inTpl: {{ tpl .Values.line . }}`,
  ),
};

/** Every event but rollback, every delete policy, and weights. */
export const HOOKED = {
  'values.yaml': 'level: 1',
  'crds/gadget.yaml': crd('Gadget'),
  'templates/settings.yaml': configMap('settings', 'level: "{{ .Values.level }}"'),
  'templates/hooks.yaml': [
    hook('Job', 'migrate', 'pre-install,pre-upgrade', { weight: '10', policy: 'before-hook-creation' }),
    hook('ServiceAccount', 'runner', 'pre-install,pre-upgrade,pre-delete', { weight: '-5', policy: 'hook-succeeded' }),
    hook('ClusterRole', 'oracle-runner', 'pre-install,post-upgrade', {
      weight: '9',
      policy: 'before-hook-creation,hook-succeeded',
    }),
    hook('ConfigMap', 'b-input', 'pre-install,pre-upgrade'),
    hook('Secret', 'a-input', 'pre-install', { weight: 'heavy' }),
    hook('Gadget', 'seed', 'post-install,post-upgrade', { policy: 'hook-failed,before-hook-creation' }),
    hook('Pod', 'check', 'post-install,post-upgrade', { weight: '1', policy: 'hook-succeeded,hook-failed' }),
    hook('Job', 'note-{{ randAlpha 5 | lower }}', 'post-upgrade', { weight: '2', policy: 'hook-succeeded' }),
    `{{ if .Release.IsUpgrade }}\n${hook('Job', 'backup-{{ .Release.Revision }}', 'pre-upgrade', { weight: '3' })}{{ end }}\n`,
    hook('Job', 'drain', 'pre-delete', {
      body: `spec: {ttlSecondsAfterFinished: 60, template: {spec: ${POD}}}`,
      policy: 'hook-succeeded',
    }),
    hook('Job', 'sweep', 'post-delete'),
  ].join(''),
};

const job = (name, image) => `apiVersion: batch/v1
kind: Job
metadata: {name: "${name}"}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: task, image: "example.com/${image}"}]}}}
`;

const IN_BOTH_VERSIONS = {
  'templates/password.yaml': GENERATING['templates/password.yaml'],
  'templates/gadget.yaml': TEMPLATING['templates/gadget.yaml'],
  'templates/once.yaml': job('once', 'once:1'),
  'templates/schema.yaml': job('schema-{{ .Values.level }}', 'schema:{{ .Values.level }}'),
  'templates/hooks.yaml': [
    hook('Job', 'prepare', 'pre-install,pre-upgrade,pre-rollback', { policy: 'hook-succeeded' }),
    hook('Secret', 'token', 'pre-install,pre-upgrade,pre-rollback', { weight: '-1' }),
    hook('Job', 'verify', 'post-install,post-upgrade,post-rollback'),
    hook('Job', 'drain', 'pre-delete', { policy: 'hook-succeeded' }),
  ].join(''),
};

const operator = (more) => `apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, labels: {chart: "{{ .Chart.Version }}"}}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}, annotations: {revision: "{{ .Release.Revision }}"}}
    spec: {containers: [{name: operator, image: "example.com/operator:{{ .Values.level }}", ${more}}]}
`;

const withNewStoredVersion = (definition) =>
  definition.replace(
    /^.*name: v1.*\n/m,
    (v1) => v1.replace('storage: true', 'storage: false') + v1.replace('v1', 'v2'),
  );

/** Two versions of a chart with hooks, Jobs and CRDs. Each has objects, fields and hooks that the other lacks. */
export const VERSIONS = {
  '1.0.0': {
    ...IN_BOTH_VERSIONS,
    'values.yaml': 'level: 1',
    'crds/gadget.yaml': crd('Gadget', 'since: one'),
    'crds/dial.yaml': crd('Dial'),
    'templates/crds.yaml': [crd('Widget', 'since: one'), crd('Relic')].join('---\n'),
    'templates/operator.yaml': operator('env: [{name: OLD, value: "on"}]'),
    'templates/old.yaml': configMap('old', 'a: b'),
    'templates/old-hooks.yaml': hook('Job', 'restore', 'post-rollback', { weight: '-1' }),
  },
  '2.0.0': {
    ...IN_BOTH_VERSIONS,
    'values.yaml': 'level: 2',
    'crds/gadget.yaml': crd('Gadget', 'changed: two'),
    'crds/dial.yaml': withNewStoredVersion(crd('Dial')),
    'crds/gizmo.yaml': crd('Gizmo'),
    'templates/crds.yaml': [crd('Widget', 'changed: two'), crd('Novelty')].join('---\n'),
    'templates/operator.yaml': operator('args: [--new]'),
    'templates/gizmo.yaml': 'apiVersion: oracle.example.com/v1\nkind: Gizmo\nmetadata: {name: new}\n',
    'templates/new-hooks.yaml': [
      hook('Job', 'convert', 'pre-upgrade', { weight: '1' }),
      hook('Job', 'never', 'pre-rollback,post-rollback,pre-delete,post-delete'),
    ].join(''),
  },
};

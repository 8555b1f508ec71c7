{{- define "outfitter.name" -}}
{{ contains "outfitter" .Release.Name | ternary .Release.Name (printf "%s-outfitter" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "outfitter.selector" -}}
app.kubernetes.io/name: outfitter
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "outfitter.labels" -}}
{{ include "outfitter.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* An object's metadata. Takes the root context, and optionally a suffix, a namespace (false for none), more labels and annotations. */}}
{{- define "outfitter.metadata" -}}
metadata:
  name: {{ include "outfitter.name" .root }}{{ .suffix }}
  {{- if ne (toString .namespace) "false" }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "outfitter.labels" .root | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Where and how a Pod with Outfitter's image runs. */}}
{{- define "outfitter.podSettings" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
{{- if .Values.hostNetwork }}
# Cluster DNS needs the CNI too.
hostNetwork: true
dnsPolicy: Default
{{- end }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "outfitter.containerSettings" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* A role and its binding. Takes the root context, the rules, a suffix, a namespace and annotations as above, and the suffix of the ServiceAccount. */}}
{{- define "outfitter.role" -}}
{{- $kind := eq (toString .namespace) "false" | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "outfitter.metadata" . }}
rules:
{{ .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "outfitter.metadata" . }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ include "outfitter.name" .root }}{{ .suffix }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "outfitter.name" .root }}{{ .account }}, namespace: {{ .root.Release.Namespace | quote }} }
{{- end }}

{{/* The spec of each enabled add-on's set, by name. */}}
{{- define "outfitter.sets" -}}
{{- range $name, $addon := .Values.addons }}
{{- if $addon.enabled }}
{{- $label := splitList "=" $addon.label }}
{{- $spec := dict "strategy" "Reconcile" "prune" true "deletionGuard" (dict "maxClusters" "10%" "maxObjects" "50%") }}
{{- $_ := set $spec "clusterSelector" (dict "matchLabels" (dict (printf "outfitter.cluster.x-k8s.io/%s" (first $label)) (last $label))) }}
{{- $entry := dict "kind" "Addon" "name" $name "version" $addon.version }}
{{- with $addon.extraVersions }}{{ $_ := set $entry "extraVersions" . }}{{ end }}
{{- $_ := set $spec "resources" (list $entry) }}
{{- if not $.Values.watchNamespace }}{{ $_ := set $spec "namespaceSelector" dict }}{{ end }}
{{- if has $name (list "flannel" "kindnet" "calico" "cilium") }}{{ $_ := set $spec "provides" (list "cni") }}{{ end }}
{{- if hasPrefix "cloud-provider-" $name }}{{ $_ := set $spec "provides" (list "cloud-provider") }}{{ end }}
{{- range $key, $value := $addon.spec }}{{ $_ := set $spec $key $value }}{{ end }}
{{ $name }}: {{ toJson $spec }}
{{- end }}
{{- end }}
{{- end }}

{{/* The main controller and each shard. The main Deployment's selector is immutable, so a shard's Pods get a different name label. */}}
{{- define "outfitter.parts" -}}
{{- range $index, $shard := prepend (.Values.shards | default list) "" }}
{{- $offset := $.Values.hostNetwork | ternary (mul $index 10) 0 }}
- shard: {{ quote $shard }}
  suffix: {{ and $shard (printf "-shard-%s" $shard) | quote }}
  lease: outfitter{{ with $.Values.watchNamespace }}-{{ . }}{{ end }}{{ with $.Values.watchFilter }}.filter-{{ . }}{{ end }}{{ with $shard }}.shard-{{ . }}{{ end }}
  health: {{ add $.Values.ports.health $offset }}
  metrics: {{ add $.Values.ports.metrics $offset }}
  selector:
    app.kubernetes.io/name: outfitter{{ if $shard }}-shard{{ end }}
    app.kubernetes.io/instance: {{ quote $.Release.Name }}
    {{- with $shard }}
    outfitter.cluster.x-k8s.io/shard: {{ quote . }}
    {{- end }}
{{- end }}
{{- end }}

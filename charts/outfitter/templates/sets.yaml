{{- $group := "outfitter.cluster.x-k8s.io" }}
{{- range $name, $addon := .Values.addons }}
{{- if $addon.enabled }}
{{- $label := splitList "=" $addon.label }}
{{- $spec := dict "strategy" "Reconcile" "prune" true }}
{{- $_ := set $spec "clusterSelector" (dict "matchLabels" (dict (printf "%s/%s" $group (first $label)) (last $label))) }}
{{- $_ := set $spec "resources" (list (dict "kind" "Addon" "name" $name "version" $addon.version)) }}
{{- if not $.Values.watchNamespace }}{{ $_ := set $spec "namespaceSelector" dict }}{{ end }}
{{- range $key, $value := $addon.spec }}{{ $_ := set $spec $key $value }}{{ end }}
---
apiVersion: {{ $group }}/v1alpha1
kind: ClusterResourceSet
metadata:
  name: {{ $name }}
  namespace: {{ $.Values.watchNamespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "outfitter.selector" $ | nindent 4 }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    helm.sh/resource-policy: keep
    {{- if not ($.Capabilities.APIVersions.Has (printf "%s/v1alpha1/ClusterResourceSet" $group)) }}
    # Helm cannot make an object along with its CRD. So the first time this is a hook, marked for the next upgrade to adopt.
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
    {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}

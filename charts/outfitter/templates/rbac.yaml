{{- define "outfitter.workRules" }}
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch] }
  {{- with .Values.providerGroups }}
  - { apiGroups: {{ toJson . }}, resources: ['*'], verbs: [get, list, watch] }
  {{- end }}
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [clusterresourcesets], verbs: [get, list, watch, patch] }
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [addonbindings], verbs: [list, watch, create, patch, delete] }
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [addoncatalogs, addonapprovals, addonnotifiers], verbs: [list, watch] }
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [addonhistories], verbs: [get, list, watch, create, patch] }
  - apiGroups: [outfitter.cluster.x-k8s.io]
    resources: [clusterresourcesets/status, addonbindings/status, addoncatalogs/status, addonapprovals/status, addonnotifiers/status]
    verbs: [patch]
  # Sources, values and kubeconfigs. The patch is for the label that makes clusterctl move them.
  - { apiGroups: [''], resources: [configmaps, secrets], verbs: [get, list, watch, patch] }
  # A catalog's last good commit, a set's charts, and a rollout's position and revisions.
  - { apiGroups: [''], resources: [secrets], verbs: [create, delete] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
  # To detect a set that is deleted along with its namespace, which uninstalls nothing. In a Role this covers only that namespace.
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  {{- if (.Values.flux).enabled }}
  # For a sourceRef that names a Flux source.
  - { apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets], verbs: [list, watch] }
  {{- end }}
  {{- if include "outfitter.sets" . }}
  # The sets of the enabled add-ons.
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [clusterresourcesets], verbs: [create] }
  {{- end }}
  {{- if ne .Values.adoptCoreSets "none" }}
  # Adopting core sets.
  - { apiGroups: [addons.cluster.x-k8s.io], resources: [clusterresourcesets], verbs: [list, watch, patch] }
  - { apiGroups: [addons.cluster.x-k8s.io], resources: [clusterresourcesets/status], verbs: [patch] }
  - { apiGroups: [addons.cluster.x-k8s.io], resources: [clusterresourcesetbindings], verbs: [list, watch, create, patch, delete] }
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [clusterresourcesets], verbs: [create, delete] }
  {{- end }}
{{- end }}

{{- define "outfitter.clusterRules" }}
  # To check a provider's CRD for the Cluster API contract label, and to detect a set that is deleted along with its CRD, which uninstalls nothing.
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get] }
  {{- if not .Values.watchNamespace }}
  # For namespaceSelector.
  - { apiGroups: [''], resources: [namespaces], verbs: [list, watch] }
  {{- include "outfitter.workRules" . }}
  {{- end }}
{{- end }}

{{- define "outfitter.leaseRules" }}
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range include "outfitter.parts" . | fromYamlArray }}
      - {{ .lease }}
      {{- end }}
    verbs: [get, update]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
{{ include "outfitter.metadata" (dict "root" .) }}
{{ include "outfitter.role" (dict "root" . "suffix" "-lease" "rules" (include "outfitter.leaseRules" .)) }}
{{ include "outfitter.role" (dict "root" . "suffix" (printf "-%s" .Release.Namespace) "namespace" false "rules" (include "outfitter.clusterRules" .)) }}
{{- with .Values.watchNamespace }}
{{ include "outfitter.role" (dict "root" $ "namespace" . "rules" (include "outfitter.workRules" $)) }}
{{- end }}

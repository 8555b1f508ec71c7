{{- /* Roles for people. The chart binds them to nobody, and none of them can read a Secret. */}}
{{- define "outfitter.viewerRules" }}
  - apiGroups: [outfitter.cluster.x-k8s.io]
    resources: [clusterresourcesets, addonbindings, addoncatalogs, addonapprovals, addonhistories, addonnotifiers]
    verbs: [get, list, watch]
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch] }
  # For "outfitter holds list".
  - { apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinepools, machines], verbs: [list] }
  # For namespaceSelector. Only a ClusterRoleBinding grants this.
  - { apiGroups: [''], resources: [namespaces], verbs: [list, watch] }
{{- end }}

{{- /* Releases that share a management cluster may share a name too. */}}
{{- $own := and (or .Values.watchNamespace .Values.watchFilter) (printf "-%s" .Release.Namespace) | default "" }}
{{- range $role := list "viewer" "tenant" "approver" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "outfitter.metadata" (dict "root" $ "suffix" (printf "%s-%s" $own $role) "namespace" false) }}
rules:
  {{- include "outfitter.viewerRules" $ }}
  {{- if eq $role "tenant" }}
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [addonbindings], verbs: [create, update, patch, delete] }
  {{- else if eq $role "approver" }}
  - { apiGroups: [outfitter.cluster.x-k8s.io], resources: [addonapprovals], verbs: [create, delete] }
  {{- end }}
{{- end }}

{{- /* Whoever reads a status must be able to see that its controller has stopped. A Lease shows a Pod's name and a time. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "outfitter.metadata" (dict "root" . "suffix" "-lease-reader") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range include "outfitter.parts" . | fromYamlArray }}
      - {{ .lease }}
      {{- end }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "outfitter.metadata" (dict "root" . "suffix" "-lease-reader") }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "outfitter.name" . }}-lease-reader }
subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:authenticated' }]

{{- with include "outfitter.sets" . | fromYaml }}
# The controller creates a set from each key, because Helm cannot create an object in the same release as its CRD.
apiVersion: v1
kind: ConfigMap
{{ include "outfitter.metadata" (dict "root" $ "suffix" "-sets" "namespace" $.Values.watchNamespace) }}
data:
  {{- range $name, $spec := . }}
  {{ $name }}: {{ toJson $spec | toJson }}
  {{- end }}
{{- end }}

{{- with include "outfitter.sets" . | fromYaml }}
# The controller makes a set of each key, since Helm cannot make an object along with its CRD.
apiVersion: v1
kind: ConfigMap
{{ include "outfitter.metadata" (dict "root" $ "suffix" "-sets" "namespace" $.Values.watchNamespace) }}
data:
  {{- range $name, $spec := . }}
  {{ $name }}: {{ toJson $spec | toJson }}
  {{- end }}
{{- end }}

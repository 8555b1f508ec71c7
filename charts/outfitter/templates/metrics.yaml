{{- with .Values.metrics }}
{{- if .enabled }}
apiVersion: v1
kind: Service
{{ include "outfitter.metadata" (dict "root" $ "suffix" "-metrics") }}
spec:
  clusterIP: None
  # A Pod that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector: {{- include "outfitter.selector" $ | nindent 4 }}
  ports:
    - { name: metrics, port: {{ $.Values.ports.metrics }}, targetPort: metrics, protocol: TCP }
{{- else if or .serviceMonitor.enabled .alerts.enabled }}
{{- fail "metrics.serviceMonitor and metrics.alerts need metrics.enabled" }}
{{- end }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "outfitter.metadata" (dict "root" $ "labels" .serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "outfitter.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if .alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "outfitter.metadata" (dict "root" $ "labels" .alerts.labels) }}
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "outfitter.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .dashboard.labels) }}
data:
  outfitter.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}

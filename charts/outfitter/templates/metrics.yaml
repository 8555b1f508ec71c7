{{- with .Values.metrics }}
{{- if .enabled }}
{{- range include "outfitter.parts" $ | fromYamlArray }}
{{- $name := printf "%s%s" (include "outfitter.name" $) .suffix }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ le (len $name) 55 | ternary $name (printf "%s-%s" (trunc 46 $name) (sha256sum $name | trunc 8)) }}-metrics
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "outfitter.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  # Scrape unready Pods too: their metrics show what is wrong.
  publishNotReadyAddresses: true
  selector: {{- toYaml .selector | nindent 4 }}
  ports:
    - { name: metrics, port: {{ $.Values.ports.metrics }}, targetPort: metrics, protocol: TCP }
{{- end }}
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
spec: {{- $.Files.Get "files/alerts.yaml" | trim | nindent 2 }}
        {{- range $.Values.shards }}
        - alert: OutfitterShardHasNoLeader
          expr: absent(outfitter_leader{shard="{{ . }}"} == 1)
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: No controller is at work on the clusters of the shard {{ . }}.
        {{- end }}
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

{{- if and .Values.watchNamespace .Values.fleetNamespaces }}
{{- fail "fleetNamespaces needs all namespaces: leave watchNamespace empty" }}
{{- end }}
{{- $proxy := .Values.proxy | default dict }}
{{- range $part := include "outfitter.parts" . | fromYamlArray }}
{{- $_ := set $part "root" $ }}
{{- $selector := $part.selector }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "outfitter.metadata" $part }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # Each Pod uses host ports, so the old Pod must stop before a new one can start on its node.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 100% }
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector (include "outfitter.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        outfitter.cluster.x-k8s.io/ca-bundle: {{ sha256sum .Values.caBundle | trunc 16 | quote }}
        {{- if (.Values.lifecycle).enabled }}
        # A new Pod takes up the new rights at once.
        outfitter.cluster.x-k8s.io/lifecycle: 'true'
        {{- end }}
        {{- if (.Values.flux).enabled }}
        outfitter.cluster.x-k8s.io/flux: 'true'
        {{- end }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "outfitter.name" . }}
      {{- include "outfitter.podSettings" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
      terminationGracePeriodSeconds: 15
      containers:
        - name: manager
          {{- include "outfitter.containerSettings" . | nindent 10 }}
          args:
            - controller
            - --leader-elect
            {{- with $part.shard }}
            - --shard={{ . }}
            {{- end }}
            {{- with .Values.watchFilter }}
            - --watch-filter={{ . }}
            {{- end }}
            - --health-addr=:{{ $part.health }}
            {{- if .Values.metrics.enabled }}
            - --metrics-addr=:{{ $part.metrics }}
            {{- end }}
            {{- if .Values.watchNamespace }}
            - --namespace={{ .Values.watchNamespace }}
            {{- else }}
            {{- range prepend .Values.fleetNamespaces .Release.Namespace | uniq }}
            - --fleet-namespace={{ . }}
            {{- end }}
            {{- end }}
            {{- if include "outfitter.sets" . }}
            - --sets-from={{ .Values.watchNamespace | default .Release.Namespace }}/{{ include "outfitter.name" . }}-sets
            {{- end }}
            - --adopt-core-sets={{ .Values.adoptCoreSets }}
            {{- with .Values.selfHostedCluster }}
            - --self-hosted-cluster={{ . }}
            {{- end }}
            {{- range $from, $to := .Values.registryMirrors }}
            - {{ printf "--registry-mirror=%s=%s" $from $to | quote }}
            {{- end }}
            {{- if .Values.registryMirrorSecret }}
            - --registry-mirror-login=/etc/outfitter-mirror
            {{- end }}
            {{- if .Values.caBundle }}
            - --ca-file=/etc/outfitter/ca.crt
            {{- end }}
            {{- if $proxy.apiServers }}
            - --proxy-api-servers
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_UID, valueFrom: { fieldRef: { fieldPath: metadata.uid } } }
            {{- range $name, $value := dict "HTTPS_PROXY" $proxy.httpsProxy "HTTP_PROXY" $proxy.httpProxy "NO_PROXY" $proxy.noProxy }}
            {{- with $value }}
            - { name: {{ $name }}, value: {{ quote . }} }
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $proxy.existingSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: health, containerPort: {{ $part.health }}, protocol: TCP }
            {{- if .Values.metrics.enabled }}
            - { name: metrics, containerPort: {{ $part.metrics }}, protocol: TCP }
            {{- end }}
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
            periodSeconds: 5
          volumeMounts:
            # Scratch space for helm and git.
            - { name: scratch, mountPath: /tmp }
            {{- if .Values.caBundle }}
            - { name: ca, mountPath: /etc/outfitter, readOnly: true }
            {{- end }}
            {{- if .Values.registryMirrorSecret }}
            - { name: mirror-login, mountPath: /etc/outfitter-mirror, readOnly: true }
            {{- end }}
      volumes:
        - { name: scratch, emptyDir: {} }
        {{- with .Values.registryMirrorSecret }}
        - { name: mirror-login, secret: { secretName: {{ quote . }} } }
        {{- end }}
        {{- if .Values.caBundle }}
        - { name: ca, configMap: { name: {{ include "outfitter.name" . }}-ca } }
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "outfitter.metadata" $part }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.caBundle }}
---
apiVersion: v1
kind: ConfigMap
{{ include "outfitter.metadata" (dict "root" $ "suffix" "-ca") }}
data:
  ca.crt: {{ toJson . }}
{{- end }}

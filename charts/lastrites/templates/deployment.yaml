{{- include "lastrites.check" . }}
{{- $external := include "lastrites.external" . }}
{{- $name := include "lastrites.fullname" . }}
{{- $files := include "lastrites.files" . | fromYaml }}
{{- range $component := ternary (list "all") (list "watcher" "workers" "deadletter") (empty $external) }}
{{- $role := get $.Values.roles $component | default dict }}
{{- with $ }}
{{- $own := dict "app.kubernetes.io/component" $component }}
{{- $selector := merge (include "lastrites.selector" . | fromYaml) $own }}
{{- $labels := merge (include "lastrites.labels" . | fromYaml) $own }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}{{ if $external }}-{{ $component }}{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- if $external }}
  replicas: {{ dig "replicas" 2 $role }}
  {{- else }}
  replicas: 1
  # The store admits one process at a time.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "lastrites.serviceAccount" . }}
      automountServiceAccountToken: true
      terminationGracePeriodSeconds: {{ add .Values.shutdownGraceSeconds 25 }}
      {{- include "lastrites.podSettings" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints }}
        - {{ merge (deepCopy .) (ternary dict (dict "labelSelector" (dict "matchLabels" $selector)) (hasKey . "labelSelector")) | toJson }}
        {{- end }}
      {{- else if $external }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
      {{- end }}
      containers:
        - name: lastrites
          {{- include "lastrites.containerSettings" . | nindent 10 }}
          args: [run{{ if $external }}, "--roles={{ $component }}{{ if eq $component "watcher" }},guard{{ end }}"{{ end }}]
          env: {{- include "lastrites.env" . | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if include "lastrites.listening" . }}
            - {name: nats, containerPort: 4222}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- $role.resources | default .Values.resources | toYaml | nindent 12 }}
          volumeMounts:
            {{- if not $external }}
            - {name: store, mountPath: /var/lib/lastrites}
            {{- end }}
            {{- range $directory, $_ := $files }}
            - {name: {{ $directory }}, mountPath: /etc/lastrites/{{ $directory }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if not $external }}
        - name: store
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
        {{- end }}
        {{- range $directory, $source := $files }}
        - name: {{ $directory }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if and $external .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $component }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  # No Pod is ready while NATS is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}

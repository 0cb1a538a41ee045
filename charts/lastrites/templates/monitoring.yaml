{{- $name := include "lastrites.fullname" . }}
{{- $labels := include "lastrites.labels" . | fromYaml }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "lastrites.selector" $ | nindent 6 }}
  endpoints:
    - {port: http, interval: {{ quote .interval }}}
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
spec: {{- $.Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
data:
  lastrites.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}

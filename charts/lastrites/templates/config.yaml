{{- /* What is read at start. A change here replaces the Pods, so that a bad one fails the upgrade. */}}
{{- if .Values.policies }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "lastrites.metadata" . | nindent 2 }}
data:
  policies.yaml: |
    {{- range $name, $spec := .Values.policies }}
    ---
    {{- dict "apiVersion" "lastrites.dev/v1" "kind" "FinalizerPolicy" "metadata" (dict "name" $name) "spec" $spec | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
{{- $secret := dict }}
{{- with .Values.nats.url }}
{{- $_ := set $secret "url" . }}
{{- end }}
{{- if or .Values.nats.listener.handlers .Values.nats.listener.subscribers }}
{{- $_ := set $secret "users.yaml" (pick .Values.nats.listener "handlers" "subscribers" | toYaml) }}
{{- end }}
{{- range $key, $urls := pick .Values.notifications "slack" "alertmanager" "cloudEvents" }}
{{- with $urls }}
{{- $_ := set $secret $key (join "," .) }}
{{- end }}
{{- end }}
{{- $routes := list }}
{{- range $i, $route := .Values.notifications.routes }}
{{- $written := omit $route "existingSecret" }}
{{- if $route.existingSecret }}
{{- $_ := set $written "urlsFrom" (printf "/etc/lastrites/route-%d" $i) }}
{{- end }}
{{- $routes = append $routes $written }}
{{- end }}
{{- with $routes }}
{{- $_ := set $secret "routes.yaml" (dict "routes" . | toYaml) }}
{{- end }}
{{- if $secret }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "lastrites.metadata" . | nindent 2 }}
data:
  {{- range $key, $content := $secret }}
  {{ $key }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}

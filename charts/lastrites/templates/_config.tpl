{{/* The settings of `lastrites run`, less the prefix LASTRITES_. Empty ones are left out. */}}
{{- define "lastrites.settings" -}}
HTTP_ADDR: ":8080"
LOG_LEVEL: {{ .Values.log.level }}
LOG_FORMAT: {{ .Values.log.format }}
POLICY: {{ if .Values.policies }}/etc/lastrites/policy/policies.yaml{{ end }}
INCLUDE_GROUPS: {{ join "," .Values.watch.groups | quote }}
EXCLUDE_GROUPS: {{ join "," .Values.watch.excludeGroups | quote }}
INCLUDE_NAMESPACES: {{ join "," .Values.watch.namespaces | quote }}
EXCLUDE_NAMESPACES: {{ join "," .Values.watch.excludeNamespaces | quote }}
CONCURRENCY: {{ .Values.concurrency }}
KUBE_QPS: {{ .Values.kubeQPS }}
SHUTDOWN_GRACE: {{ int .Values.shutdownGraceSeconds }}s
NOTIFY_WAIT: {{ .Values.notifications.wait | quote }}
NOTIFY_ALLOW_PLAINTEXT: {{ if .Values.notifications.allowPlaintext }}true{{ end }}
NOTIFY_ROUTES: {{ if .Values.notifications.routes }}/etc/lastrites/routes/routes.yaml{{ end }}
PIN_GROUPS: {{ join "," .Values.guard.pinGroups | quote }}
EVENT_RETENTION: {{ .Values.retention.events | quote }}
LEDGER_RETENTION: {{ .Values.retention.ledger | quote }}
{{- if include "lastrites.external" . }}
LEADER_ELECT: true
NATS_REPLICAS: {{ .Values.nats.streamReplicas }}
NATS_CREDS: {{ if .Values.nats.credsSecret }}/etc/lastrites/nats-creds/nats.creds{{ end }}
NATS_CA: {{ if .Values.nats.caSecret }}/etc/lastrites/nats-ca/ca.crt{{ end }}
{{- if .Values.nats.clientCertSecret }}
NATS_CERT: /etc/lastrites/nats-client/tls.crt
NATS_KEY: /etc/lastrites/nats-client/tls.key
{{- end }}
{{- else }}
DATA_DIR: /var/lib/lastrites
{{- end }}
{{- if include "lastrites.listening" . }}
NATS_LISTEN: ":4222"
NATS_USERS: /etc/lastrites/nats-users/users.yaml
{{- if .Values.nats.listener.tlsSecret }}
NATS_LISTEN_CERT: /etc/lastrites/nats-listener/tls.crt
NATS_LISTEN_KEY: /etc/lastrites/nats-listener/tls.key
{{- else }}
NATS_LISTEN_ALLOW_PLAINTEXT: true
{{- end }}
{{- end }}
{{- end }}

{{- define "lastrites.env" -}}
{{- range $name, $value := include "lastrites.settings" . | fromYaml }}
{{- if $value }}
- {name: LASTRITES_{{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- if include "lastrites.external" . }}
- name: LASTRITES_NATS_URL
  valueFrom: {secretKeyRef: {name: {{ .Values.nats.urlSecret | default (include "lastrites.fullname" .) | quote }}, key: url}}
{{- end }}
{{- $sinks := .Values.notifications }}
{{- range $key := list "slack" "alertmanager" "cloudEvents" }}
{{- if or $sinks.existingSecret (get $sinks $key) }}
- name: LASTRITES_NOTIFY_{{ upper $key }}
  valueFrom: {secretKeyRef: {name: {{ $sinks.existingSecret | default (include "lastrites.fullname" $) | quote }}, key: {{ $key }}, optional: true}}
{{- end }}
{{- end }}
- name: GOMEMLIMIT
  valueFrom: {resourceFieldRef: {resource: limits.memory}}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The volume source of each directory in /etc/lastrites. */}}
{{- define "lastrites.files" -}}
{{- $name := include "lastrites.fullname" . -}}
{{- if .Values.policies }}
policy: {configMap: {name: {{ $name }}}}
{{- end }}
{{- if or .Values.credentials.files .Values.credentials.existingSecrets }}
credentials:
  projected:
    sources:
      {{- if .Values.credentials.files }}
      - secret: {name: {{ $name }}-credentials}
      {{- end }}
      {{- range .Values.credentials.existingSecrets }}
      - secret: {name: {{ quote . }}}
      {{- end }}
{{- end }}
{{- if .Values.notifications.routes }}
routes: {secret: {secretName: {{ $name }}, items: [{key: routes.yaml, path: routes.yaml}]}}
{{- end }}
{{- range $i, $route := .Values.notifications.routes }}
{{- with $route.existingSecret }}
route-{{ $i }}: {secret: {secretName: {{ quote . }}}}
{{- end }}
{{- end }}
{{- with .Values.nats }}
{{- $users := and (include "lastrites.listening" $) (.listener.usersSecret | default $name) }}
{{- range $directory, $secret := dict "nats-creds" .credsSecret "nats-ca" .caSecret "nats-client" .clientCertSecret "nats-users" $users "nats-listener" .listener.tlsSecret }}
{{- if $secret }}
{{ $directory }}: {secret: {secretName: {{ quote $secret }}}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

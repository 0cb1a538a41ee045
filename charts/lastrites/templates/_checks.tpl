{{/* Refuses values that contradict each other, in words that a schema cannot give. */}}
{{- define "lastrites.check" -}}
{{- $nats := .Values.nats }}
{{- if and $nats.url $nats.urlSecret }}
  {{- fail "set nats.url or nats.urlSecret, not both" }}
{{- end }}
{{- if include "lastrites.external" . }}
  {{- if include "lastrites.listening" . }}
    {{- fail "nats.listener is for the embedded store: with nats.url, handlers connect to that server" }}
  {{- end }}
{{- else }}
  {{- if or $nats.credsSecret $nats.caSecret $nats.clientCertSecret }}
    {{- fail "nats.credsSecret, nats.caSecret and nats.clientCertSecret need nats.url" }}
  {{- end }}
  {{- range $role, $settings := .Values.roles }}
    {{- if $settings.resources }}
      {{- fail (printf "roles.%s.resources needs nats.url: the embedded store is one Pod, sized by resources" $role) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and $nats.listener.usersSecret (or $nats.listener.handlers $nats.listener.subscribers) }}
  {{- fail "nats.listener.usersSecret replaces nats.listener.handlers and subscribers: set one or the other" }}
{{- end }}
{{- if and (include "lastrites.listening" .) (not $nats.listener.tlsSecret) (not $nats.listener.allowPlaintext) }}
  {{- fail "nats.listener would carry passwords and objects unencrypted: set nats.listener.tlsSecret, or nats.listener.allowPlaintext" }}
{{- end }}
{{- if not (or .Values.rbac.readSecrets .Values.watch.groups) }}
  {{- fail "rbac.readSecrets=false needs watch.groups: RBAC cannot grant every group and leave out Secrets" }}
{{- end }}
{{- with .Values.rbac.backends.terraform }}
  {{- if and .sandbox (not .enabled) }}
    {{- fail "rbac.backends.terraform.sandbox needs rbac.backends.terraform.enabled" }}
  {{- end }}
  {{- if and .gitSecrets (not .enabled) }}
    {{- fail "rbac.backends.terraform.gitSecrets needs rbac.backends.terraform.enabled" }}
  {{- end }}
  {{- if eq .sandbox $.Release.Namespace }}
    {{- fail "rbac.backends.terraform.sandbox runs other people's code: give it a namespace of its own" }}
  {{- end }}
{{- end }}
{{- with .Values.notifications }}
  {{- if and .existingSecret (or .slack .alertmanager .cloudEvents) }}
    {{- fail "notifications.existingSecret replaces the lists of URLs: set one or the other" }}
  {{- end }}
  {{- $named := list }}
  {{- range .routes }}
    {{- if eq (empty .existingSecret) (empty (or .slack .alertmanager .cloudEvents)) }}
      {{- fail (printf "route %s of notifications.routes needs existingSecret or lists of URLs: set one or the other" .name) }}
    {{- end }}
    {{- if has .name $named }}
      {{- fail (printf "notifications.routes has two routes named %s" .name) }}
    {{- end }}
    {{- $named = append $named .name }}
  {{- end }}
{{- end }}
{{- if and .Values.guard.pinGroups (not .Values.guard.pins) }}
  {{- fail "guard.pinGroups needs guard.pins" }}
{{- end }}
{{- if and .Values.guard.credentials (not .Values.rbac.readSecrets) }}
  {{- fail "guard.credentials needs rbac.readSecrets: the right to patch a Secret includes reading it" }}
{{- end }}
{{- $crd := .Files.Get "files/crd.yaml" | splitList "\n---\n" | first | fromYaml }}
{{- range $name, $spec := .Values.policies }}
  {{- include "lastrites.checkFields" (list (print "policies." $name) $spec (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec) }}
  {{- range $spec.rules }}
    {{- if and (dig "guard" "credentials" false .) (not $.Values.guard.credentials) }}
      {{- fail (printf "rule %s of policies.%s needs guard.credentials" .name $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes (path, value, OpenAPI schema), and refuses a field that the schema does not name. */}}
{{- define "lastrites.checkFields" -}}
{{- $path := index . 0 }}{{ $value := index . 1 }}{{ $schema := index . 2 }}
{{- if and (kindIs "slice" $value) $schema.items }}
  {{- range $i, $item := $value }}
    {{- include "lastrites.checkFields" (list (printf "%s[%d]" $path $i) $item $schema.items) }}
  {{- end }}
{{- else if and (kindIs "map" $value) $schema.properties }}
  {{- range $field, $inner := $value }}
    {{- if not (hasKey $schema.properties $field) }}
      {{- fail (printf "%s.%s: unknown field; use %s" $path $field (keys $schema.properties | sortAlpha | join ", ")) }}
    {{- end }}
    {{- include "lastrites.checkFields" (list (print $path "." $field) $inner (get $schema.properties $field)) }}
  {{- end }}
{{- end }}
{{- end }}

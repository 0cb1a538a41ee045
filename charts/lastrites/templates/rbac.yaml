{{- $rbac := .Values.rbac }}
{{- $watched := .Values.watch.namespaces }}
{{- include "lastrites.grant" (list . "base" (include "lastrites.rules.base" .) list) }}
{{- include "lastrites.grant" (list . "watch" (include "lastrites.rules.watch" .) $watched) }}

{{- range $i, $entry := $rbac.release }}
{{- include "lastrites.grant" (list $ (print "release-" $i) (include "lastrites.rules.release" $entry) ($entry.namespaces | default $watched)) }}
{{- end }}

{{- range $backend, $settings := $rbac.backends }}
{{- if $settings.enabled }}
{{- include "lastrites.grant" (list $ $backend (include (print "lastrites.rules." $backend) $settings) $watched) }}
{{- end }}
{{- end }}
{{- include "lastrites.grant" (list . "backends" (include "lastrites.rules.backends" $rbac.backends) list) }}
{{- with $rbac.backends.terraform.sandbox }}
{{- include "lastrites.grant" (list $ "sandbox" (include "lastrites.rules.sandbox" $) (list .)) }}
{{- end }}

{{- range $i, $secret := $rbac.secrets }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $secret.name) "verbs" (list "get") }}
{{- include "lastrites.grant" (list $ (print "secret-" $i) (toYaml (list $rule)) (list $secret.namespace)) }}
{{- end }}

{{- with $rbac.extraRules }}
{{- include "lastrites.grant" (list $ "extra" (toYaml .) list) }}
{{- end }}

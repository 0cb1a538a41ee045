{{- $rbac := .Values.rbac }}
{{- $watched := .Values.watch.namespaces }}
{{- include "lastrites.grant" (list . "base" (include "lastrites.rules.base" .) list) }}
{{- include "lastrites.grant" (list . "watch" (include "lastrites.rules.watch" .) $watched) }}

{{- range $i, $entry := $rbac.release }}
{{- include "lastrites.grant" (list $ (print "release-" $i) (include "lastrites.rules.release" $entry) ($entry.namespaces | default $watched)) }}
{{- end }}

{{- $declared := .Files.Get "files/backends.yaml" | fromYaml }}
{{- range $backend, $settings := $rbac.backends }}
{{- $rules := get $declared $backend }}
{{- if not $rules }}
{{- fail (printf "rbac.backends.%s: unknown backend; use %s" $backend (keys $declared | sortAlpha | join ", ")) }}
{{- end }}
{{- if $settings.enabled }}
{{- include "lastrites.grant" (list $ $backend (include "lastrites.rules.backend" (list $rules $settings "watched")) $watched) }}
{{- include "lastrites.grant" (list $ (print $backend "-everywhere") (include "lastrites.rules.backend" (list $rules $settings "everywhere")) list) }}
{{- /* A value that is some rules' scope names their namespace. */}}
{{- range $name, $namespace := $settings }}
{{- include "lastrites.grant" (list $ (print $backend "-" $name) (include "lastrites.rules.backend" (list $rules $settings $name)) (list $namespace)) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $i, $secret := $rbac.secrets }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $secret.name) "verbs" (list "get") }}
{{- include "lastrites.grant" (list $ (print "secret-" $i) (toYaml (list $rule)) (list $secret.namespace)) }}
{{- end }}

{{- with $rbac.extraRules }}
{{- include "lastrites.grant" (list $ "extra" (toYaml .) list) }}
{{- end }}

{{/*
Takes (root, name, rules, namespaces), and grants the rules to the service in
those namespaces or, with none, in all. Empty rules make nothing.
*/}}
{{- define "lastrites.grant" -}}
{{- $root := index . 0 }}{{ $rules := index . 2 | trim }}{{ $namespaces := index . 3 }}
{{- $name := printf "%s:%s" (include "lastrites.globalName" $root) (index . 1) }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "lastrites.labels" $root | nindent 4 }}
rules: {{- nindent 2 $rules }}
{{- range $namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not . }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ quote $name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "lastrites.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "lastrites.serviceAccount" $root }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Spells "core" as RBAC does. */}}
{{- define "lastrites.apiGroups" -}}
{{ toJson . | replace "\"core\"" "\"\"" }}
{{- end }}

{{/* What every installation needs, however little it watches. */}}
{{- define "lastrites.rules.base" -}}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get]}
- {apiGroups: [lastrites.dev], resources: [finalizerpolicies], verbs: [get, list, watch]}
- {apiGroups: [lastrites.dev], resources: [finalizerpolicies/status], verbs: [patch]}
{{- end }}

{{/*
Never `get` on a wildcard: that covers subresources, and GET on pods/exec or
nodes/proxy runs commands. lastrites reads one object by listing it instead.
*/}}
{{- define "lastrites.rules.watch" -}}
{{- $groups := .Values.watch.groups | default (list "*") }}
{{- if and (has "core" $groups) (not .Values.rbac.readSecrets) }}
{{- $groups = without $groups "core" }}
- apiGroups: [""]
  resources: [configmaps, endpoints, events, limitranges, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates,
    replicationcontrollers, resourcequotas, serviceaccounts, services]
  verbs: [list, watch]
{{- end }}
{{- with $groups }}
- {apiGroups: {{ include "lastrites.apiGroups" . }}, resources: ["*"], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "lastrites.rules.release" -}}
- {apiGroups: {{ include "lastrites.apiGroups" .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list, patch]}
{{- if and (has "namespaces" .resources) (or (has "core" .apiGroups) (has "" .apiGroups)) }}
- {apiGroups: [""], resources: [namespaces/finalize], verbs: [update]}
{{- end }}
{{- end }}

{{/*
Takes (a backend's rules in files/backends.yaml, its values, scope), and gives those of
that scope whose value is set. The value stands in for missing groups or resources.
*/}}
{{- define "lastrites.rules.backend" -}}
{{- $settings := index . 1 }}{{ $scope := index . 2 }}
{{- range index . 0 }}
{{- $value := get $settings .value }}
{{- if and $value (eq .scope $scope) }}
- {apiGroups: {{ .apiGroups | default $value | toJson }}, resources: {{ .resources | default $value | toJson }}, verbs: {{ toJson .verbs }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "lastrites.rules.pins" -}}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [patch]}
{{- with .Values.guard.pinGroups }}
- {apiGroups: {{ toJson . }}, resources: ["*"], verbs: [list]}
{{- end }}
{{- end }}

{{- define "lastrites.rules.credentials" -}}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, patch]}
{{- end }}

{{- /* The default is here too, so that --reuse-values cannot drop the policy by lacking the value. */}}
{{- if dig "pinPolicy" true .Values.guard }}
{{- /* A name of the release's own collides with neither deploy/guard.yaml nor another release. */}}
{{- $name := printf "lastrites-pins.%s.%s" .Release.Namespace (include "lastrites.fullname" .) }}
{{- range .Files.Get "files/guard.yaml" | replace "lastrites-pins" $name | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "lastrites.labels" $ | fromYaml) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}

{{- if .Values.guard.pins }}
{{- include "lastrites.grant" (list . "pins" (include "lastrites.rules.pins" .) list) }}
{{- end }}

{{- if .Values.guard.credentials }}
{{- $rules := include "lastrites.rules.credentials" . }}
{{- include "lastrites.grant" (list . "credentials" $rules .Values.watch.namespaces) }}

{{- /* A hook runs when the service has lost the right to take the finalizer off, so it brings its own rights.
They are cluster-wide, because a namespace that is terminating takes no RoleBinding. */}}
{{- $args := list "guard" "release" "--all" "--yes" (printf "--account=system:serviceaccount:%s:%s" .Release.Namespace (include "lastrites.serviceAccount" .)) }}
{{- include "lastrites.unguard" (list . "unguard" "post-delete" $args) }}
{{- with .Values.watch.namespaces }}
{{- include "lastrites.unguard" (list $ "unwatch" "post-upgrade" (append $args (print "--exclude-namespaces=" (join "," .)))) }}
{{- end }}
{{- end }}

{{/* Takes (root, name, Helm's hook, arguments), and runs lastrites with the guard's rights. */}}
{{- define "lastrites.unguard" }}
{{- $suffix := index . 1 }}{{ $event := index . 2 }}{{ $args := index . 3 }}
{{- with index . 0 }}
{{- $rules := include "lastrites.rules.credentials" . }}
{{- $name := printf "%s-%s" (include "lastrites.fullname" .) $suffix }}
{{- $role := printf "%s:%s" (include "lastrites.globalName" .) $suffix }}
{{- $labels := merge (dict "app.kubernetes.io/name" "lastrites-unguard") (include "lastrites.labels" . | fromYaml) }}
{{- $hook := dict "helm.sh/hook" $event "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" $hook | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ dict "name" $role "labels" $labels "annotations" $hook | toJson }}
rules: {{- nindent 2 $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ dict "name" $role "labels" $labels "annotations" $hook | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{ dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook) | toJson }}
spec:
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $name }}
      {{- include "lastrites.podSettings" . | nindent 6 }}
      containers:
        - name: unguard
          {{- include "lastrites.containerSettings" . | nindent 10 }}
          args: {{ toJson $args }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
{{- end }}
{{- end }}

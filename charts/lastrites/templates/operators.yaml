{{- $name := printf "%s:operator" (include "lastrites.globalName" .) }}
# The command line finds the installation by this role's labels. They are on a
# cluster-scoped object so that no tenant can pose as the store.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "lastrites.labels" . | nindent 4 }}
    lastrites.dev/release: {{ .Release.Name | quote }}
    lastrites.dev/release-namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [lastrites.dev], resources: [finalizerpolicies], verbs: [list]}
{{- with .Values.rbac.operators }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "lastrites.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "lastrites.metadata" $ | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps, pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "lastrites.metadata" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "lastrites.fullname" $ }}}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}

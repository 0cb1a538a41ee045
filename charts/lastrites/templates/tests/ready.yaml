apiVersion: v1
kind: Pod
metadata:
  name: {{ include "lastrites.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "app.kubernetes.io/name" "lastrites-test") (include "lastrites.labels" . | fromYaml) | toYaml | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "lastrites.podSettings" . | nindent 2 }}
  containers:
    - name: ready
      {{- include "lastrites.containerSettings" . | nindent 6 }}
      args: [probe, "http://{{ include "lastrites.fullname" . }}:8080/readyz"]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 128Mi}

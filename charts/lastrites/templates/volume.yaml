{{- if not (or (include "lastrites.external" .) .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "lastrites.metadata" . | nindent 2 }}
  annotations: {{- merge (dict "helm.sh/resource-policy" "keep") .Values.persistence.annotations | toYaml | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size }}}
{{- end }}

{{- if not (or (include "lastrites.external" .) .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "lastrites.metadata" . | nindent 2 }}
  {{- $annotations := include "lastrites.keep" . | fromYaml }}
  {{- $key := "argocd.argoproj.io/sync-options" }}
  {{- with get (.Values.persistence.annotations | default dict) $key }}
  {{- $_ := set $annotations $key (print (get $annotations $key) "," .) }}
  {{- end }}
  annotations: {{- merge $annotations .Values.persistence.annotations | toYaml | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size }}}
{{- end }}

{{- if .Values.credentials.files }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "lastrites.fullname" . }}-credentials
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lastrites.labels" . | nindent 4 }}
data:
  {{- range $name, $content := .Values.credentials.files }}
  {{ quote $name }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}

apiVersion: v1
kind: Service
metadata:
  {{- include "lastrites.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "lastrites.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if include "lastrites.listening" . }}
    # The server speaks first, so a mesh must not wait to detect the protocol.
    - {name: nats, port: 4222, targetPort: nats, appProtocol: tcp}
    {{- end }}

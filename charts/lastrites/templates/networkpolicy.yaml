{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "lastrites.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "lastrites.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 8080, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: lastrites-test}}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if include "lastrites.listening" . }}
    - ports: [{port: 4222, protocol: TCP}]
      from: {{- .Values.networkPolicy.listenerFrom | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if and .Values.networkPolicy.enabled .Values.rbac.backends.terraform.sandbox }}
# A destroy runs a tenant's code. It reaches DNS and public addresses: no
# private network, and no cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Namespace }}.{{ include "lastrites.fullname" . }}
  namespace: {{ .Values.rbac.backends.terraform.sandbox | quote }}
  labels: {{- include "lastrites.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: lastrites}
  policyTypes: [Ingress, Egress]
  egress:
    # To any address, since a node's own DNS cache is no Pod.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}]
      ports: [{port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            # The last is Azure's host.
            except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, 168.63.129.16/32]
        - ipBlock: {cidr: "2000::/3"}
    {{- with .Values.networkPolicy.sandboxEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* Short enough to take a role's name as a suffix. */}}
{{- define "lastrites.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-lastrites" .Release.Name) (contains "lastrites" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases could collide. */}}
{{- define "lastrites.globalName" -}}
{{ .Release.Namespace }}:{{ include "lastrites.fullname" . }}
{{- end }}

{{- define "lastrites.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "lastrites.fullname" .) }}
{{- end }}

{{- define "lastrites.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The Pods that run the service. The command line finds them by these labels. */}}
{{- define "lastrites.selector" -}}
app.kubernetes.io/name: lastrites
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lastrites.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service -}}
{{ merge (include "lastrites.selector" . | fromYaml) $own .Values.commonLabels | toYaml }}
{{- end }}

{{/* The metadata of an object that has the release's own name. */}}
{{- define "lastrites.metadata" -}}
name: {{ include "lastrites.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "lastrites.labels" . | nindent 2 }}
{{- end }}

{{/* The annotations with which neither Helm nor Argo CD deletes an object. */}}
{{- define "lastrites.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false
{{- end }}

{{/* The next two are empty for "no". */}}
{{- define "lastrites.external" -}}
{{ if or .Values.nats.url .Values.nats.urlSecret }}true{{ end }}
{{- end }}

{{- define "lastrites.listening" -}}
{{ with .Values.nats.listener }}{{ if or .handlers .subscribers .usersSecret }}true{{ end }}{{ end }}
{{- end }}

{{/* What every Pod of the chart has in its spec. */}}
{{- define "lastrites.podSettings" -}}
enableServiceLinks: false
{{- $security := deepCopy (.Values.podSecurityContext | default dict) }}
{{- /* OpenShift admits only IDs from the namespace's range, and fills them in itself. */}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- range list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if eq (int (get $security .)) 65532 }}{{ $_ := unset $security . }}{{ end }}
{{- end }}
{{- end }}
securityContext: {{- toYaml $security | nindent 2 }}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with index $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container of the chart has. */}}
{{- define "lastrites.containerSettings" -}}
image: {{ include "lastrites.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{- /* A template, because Helm never upgrades what is in crds/. */}}
{{- if .Values.crds.install }}
{{- range .Files.Get "files/crd.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "lastrites.labels" $ | fromYaml) }}
{{- if $.Values.crds.keep }}
{{- $_ := set $object.metadata "annotations" (include "lastrites.keep" $ | fromYaml) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}

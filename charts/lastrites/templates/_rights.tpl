{{/*
Takes (root, name, rules, namespaces), and grants the rules to the service in
those namespaces or, with none, in all. Empty rules make nothing.
*/}}
{{- define "lastrites.grant" -}}
{{- $root := index . 0 }}{{ $rules := index . 2 | trim }}{{ $namespaces := index . 3 }}
{{- $name := printf "%s:%s" (include "lastrites.globalName" $root) (index . 1) }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "lastrites.labels" $root | nindent 4 }}
rules: {{- nindent 2 $rules }}
{{- range $namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not . }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ quote $name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "lastrites.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "lastrites.serviceAccount" $root }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Spells "core" as RBAC does. */}}
{{- define "lastrites.apiGroups" -}}
{{ toJson . | replace "\"core\"" "\"\"" }}
{{- end }}

{{/* What every installation needs, however little it watches. */}}
{{- define "lastrites.rules.base" -}}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch]}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get]}
- {apiGroups: [lastrites.dev], resources: [finalizerpolicies], verbs: [get, list, watch]}
- {apiGroups: [lastrites.dev], resources: [finalizerpolicies/status], verbs: [patch]}
{{- end }}

{{/*
Never `get` on a wildcard: that covers subresources, and GET on pods/exec or
nodes/proxy runs commands. lastrites reads one object by listing it instead.
*/}}
{{- define "lastrites.rules.watch" -}}
{{- $groups := .Values.watch.groups | default (list "*") }}
{{- if and (has "core" $groups) (not .Values.rbac.readSecrets) }}
{{- $groups = without $groups "core" }}
- apiGroups: [""]
  resources: [configmaps, endpoints, events, limitranges, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates,
    replicationcontrollers, resourcequotas, serviceaccounts, services]
  verbs: [list, watch]
{{- end }}
{{- with $groups }}
- {apiGroups: {{ include "lastrites.apiGroups" . }}, resources: ["*"], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "lastrites.rules.release" -}}
- {apiGroups: {{ include "lastrites.apiGroups" .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list, patch]}
{{- if and (has "namespaces" .resources) (or (has "core" .apiGroups) (has "" .apiGroups)) }}
- {apiGroups: [""], resources: [namespaces/finalize], verbs: [update]}
{{- end }}
{{- end }}

{{/* Each backend's rules apply in the watched namespaces. */}}
{{- define "lastrites.rules.clusterapi" -}}
{{- $groups := list "infrastructure.cluster.x-k8s.io" "bootstrap.cluster.x-k8s.io" "controlplane.cluster.x-k8s.io" -}}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, patch]}
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machinesets, machinepools, machines]
  verbs: [get, list, patch, delete]
- {apiGroups: [controlplane.cluster.x-k8s.io], resources: [kubeadmcontrolplanes], verbs: [patch]}
- {apiGroups: {{ toJson $groups }}, resources: ["*"], verbs: [list]}
- apiGroups: {{ toJson $groups }}
  resources: {{ concat (include "lastrites.providerResources" . | fromYamlArray) (.providerResources | default list) | toJson }}
  verbs: [delete]
{{- with .providerGroups }}
- {apiGroups: {{ toJson . }}, resources: ["*"], verbs: [list, delete]}
{{- end }}
{{- end }}

{{/* What a Cluster, a Machine or a MachinePool refers to, in the common providers. No template or identity is among them. */}}
{{- define "lastrites.providerResources" -}}
[kubeadmconfigs, kubeadmcontrolplanes, rke2configs, rke2controlplanes, talosconfigs, taloscontrolplanes,
 awsclusters, awsmachines, awsmachinepools, awsmanagedclusters, awsmanagedcontrolplanes, awsmanagedmachinepools, eksconfigs,
 azureclusters, azuremachines, azuremachinepools, azuremanagedclusters, azuremanagedcontrolplanes, azuremanagedmachinepools,
 gcpclusters, gcpmachines, gcpmanagedclusters, gcpmanagedcontrolplanes, gcpmanagedmachinepools,
 dockerclusters, dockermachines, dockermachinepools, metal3clusters, metal3machines, openstackclusters, openstackmachines,
 tinkerbellclusters, tinkerbellmachines, vsphereclusters, vspheremachines]
{{- end }}

{{- define "lastrites.rules.openstack" -}}
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [openstackclusters, openstackmachines, openstackservers]
  verbs: [get, patch]
- {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [openstackservers], verbs: [delete]}
- {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- end }}

{{- define "lastrites.rules.tinkerbell" -}}
- {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [tinkerbellmachines], verbs: [get, patch]}
- {apiGroups: [tinkerbell.org], resources: [hardware], verbs: [get, list, patch]}
- {apiGroups: [tinkerbell.org], resources: [templates, workflows], verbs: [get, delete]}
- {apiGroups: [bmc.tinkerbell.org], resources: [jobs], verbs: [get, create]}
{{- end }}

{{- define "lastrites.rules.terraform" -}}
- {apiGroups: [tf.isaaguilar.com, tf.galleybytes.com, infra3.galleybytes.com], resources: [terraforms, tfs], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list{{ if or .sandbox .gitSecrets }}, patch{{ end }}]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get{{ if .sandbox }}, create, patch{{ end }}]}
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
{{- end }}

{{- define "lastrites.rules.sandbox" -}}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete]}
- {apiGroups: [""], resources: [secrets], verbs: [get, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}

{{- define "lastrites.rules.kong" -}}
- {apiGroups: [platform.koli.io], resources: [domains], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [services], verbs: [get, patch]}
{{- end }}

{{/* What the backends read outside the watched namespaces, mostly to find rival claims. */}}
{{- define "lastrites.rules.backends" -}}
{{- if .clusterapi.enabled }}
- {apiGroups: [runtime.cluster.x-k8s.io], resources: [extensionconfigs], verbs: [list]}
{{- end }}
{{- if .openstack.enabled }}
- {apiGroups: [cluster.x-k8s.io, cluster.k8s.io], resources: [machines], verbs: [list]}
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [openstackclusters, openstackmachines, openstackservers, openstackclusteridentities]
  verbs: [get, list]
{{- end }}
{{- if .terraform.enabled }}
- {apiGroups: [tf.isaaguilar.com, tf.galleybytes.com, infra3.galleybytes.com], resources: [terraforms, tfs], verbs: [list]}
{{- end }}
{{- end }}

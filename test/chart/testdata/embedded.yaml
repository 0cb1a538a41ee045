image: {repository: registry.example.com/lastrites, tag: "1.0"}
imagePullSecrets: [{name: pull}]
policies:
  widgets:
    budget: {strips: 0, cleanups: 1000000}
    rules:
      - name: widgets
        match:
          finalizers: [example.com/cleanup]
          objectSelector: {matchLabels: {any-key: "no"}}
          when: |
            has(object.spec) &&
            object.spec.note != "{{ .Release.Name }}"
        handler: {name: buckets, config: {anyKey: true}}
  gadgets:
    rules: [{name: gadgets, match: {finalizers: [example.com/gadget]}, ignore: true}]
credentials:
  files: {token: "two\nlines"}
  existingSecrets: [more]
watch:
  groups: [core, example.com]
  excludeGroups: ["*.example.org"]
  namespaces: [default]
  excludeNamespaces: ["kube-*"]
rbac:
  readSecrets: false
  release:
    - {apiGroups: [example.com], resources: [widgets]}
    - {apiGroups: [core], resources: [namespaces], namespaces: [default]}
  backends:
    clusterapi: {enabled: true, providerGroups: [rke.cattle.io], providerResources: [hcloudmachines]}
    openstack: {enabled: true}
    tinkerbell: {enabled: true}
    terraform: {enabled: true, sandbox: default, gitSecrets: true}
    kong: {enabled: true}
  secrets: [{namespace: default, name: token}]
  extraRules: [{apiGroups: [apps], resources: [deployments], verbs: [list]}]
  operators: [{kind: Group, name: on-call, apiGroup: rbac.authorization.k8s.io}]
serviceAccount: {annotations: {example.com/role: cleaner}}
persistence: {storageClass: fast, size: 1Gi, annotations: {example.com/backup: daily}}
retention: {events: "0", ledger: 8760h}
nats:
  listener:
    handlers: {buckets: "0123456789012345"}
    subscribers: {audit: "a: password #with yaml"}
    tlsSecret: listener
roles: {workers: {replicas: 1}}
kubeQPS: 2.5
notifications:
  slack: ["https://chat.example.com/a", "https://chat.example.com/b"]
  alertmanager: ["http://alerts.example.com"]
  routes: [{name: red, namespaceSelector: {matchLabels: {team: red}}, slack: ["https://chat.example.com/red"]}]
  allowPlaintext: true
  wait: 1m
metrics: {dashboard: {enabled: true}}
guard: {pins: true, pinGroups: [example.com]}
networkPolicy:
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  listenerFrom: [{podSelector: {matchLabels: {app: handler}}}]
  egress: [{ports: [{port: 443}]}]
  sandboxEgress: [{to: [{ipBlock: {cidr: 10.1.0.0/24}}]}]
service: {annotations: {example.com/scrape: "true"}}
commonLabels: {team: platform}
podLabels: {tier: "1"}
podAnnotations: {example.com/note: "on"}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}}
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]

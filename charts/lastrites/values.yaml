# With these defaults lastrites is one Pod that reports stuck deletions and can
# change none of them. To let it act, give it `policies` and rights in `rbac`.

image:
  repository: ghcr.io/lastrites/lastrites
  # Default: the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Default: the release's name, with "-lastrites" unless it contains that.
fullnameOverride: ""

# The spec of each FinalizerPolicy, by its name. Policy objects apply as well.
policies: {}
#  widgets:
#    rules:
#      - name: widgets
#        match: {finalizers: [example.com/cleanup]}
#        handler: {name: http, config: {url: "http://cleaner.tools.svc/widgets"}}

# Files in /etc/lastrites/credentials, for a handler's tokenFile, caFile and so on.
credentials:
  # Content by file name.
  files: {}
  # Secrets in the release's namespace. Each key becomes a file.
  existingSecrets: []

# An empty list of inclusions means all. Inclusions are exact names, and narrow
# the rights too. Exclusions may contain *, and narrow only what is watched.
watch:
  # The core group is "core".
  groups: []
  excludeGroups: []
  # Naming namespaces leaves out cluster-scoped objects.
  namespaces: []
  excludeNamespaces: []

rbac:
  # Watching every group, or "core", includes the right to read every Secret.
  # To withhold it, set this to false and list watch.groups.
  readSecrets: true
  # What lastrites may patch, in order to remove a finalizer.
  release: []
  #  - {apiGroups: [example.com], resources: [widgets]}
  #  - {apiGroups: [core], resources: [configmaps], namespaces: [team-a]}

  # What each built-in handler needs, the release of its finalizers included.
  # files/backends.yaml has every name and its rules.
  backends:
    argocd:
      enabled: false
      # API groups in which it may delete any kind, besides the common workloads.
      deleteGroups: []
    clusterapi:
      enabled: false
      # As in the handler's config: groups besides Cluster API's own.
      # lastrites may delete any kind in them.
      providerGroups: []
      # Resources that it may delete in Cluster API's own provider groups, besides the
      # machines, clusters, configs and control planes of the common providers.
      providerResources: []
    openstack:
      enabled: false
    tinkerbell:
      enabled: false
    terraform:
      enabled: false
      # The rule's destroy.job.namespace, which must exist. It adds the rights to destroy.
      sandbox: ""
      # Adds the right to patch Secrets, to unlock those with lockSecretDeletion.
      gitSecrets: false
    kong:
      enabled: false
    flux:
      enabled: false
      # API groups in which it may delete every kind, besides everyday workloads. "*" is all of them.
      deleteGroups: []
      # Adds the right to patch Secrets, for HelmReleases with spec.uninstall.keepHistory.
      keepHistory: false
  # Single Secrets that a rule names, as {namespace, name}, where they are not readable already.
  secrets: []
  # Further rules, granted in every namespace.
  extraRules: []
  # Who may use `lastrites dlq`, `ledger` and the rest on this installation, as
  # RBAC subjects. They can run commands in its Pods, and so have all its rights.
  operators: []

serviceAccount:
  create: true
  # Default: the full name.
  name: ""
  annotations: {}

crds:
  # Install and upgrade the FinalizerPolicy CRD and the admission policy that checks it.
  install: true
  # Leave them at uninstall, since deleting the CRD deletes every policy object.
  keep: true

# The embedded store's volume, which holds the ledger. Uninstalling keeps it.
persistence:
  existingClaim: ""
  # Default: the cluster's default class.
  storageClass: ""
  size: 10Gi
  annotations: {}

retention:
  events: 168h
  # At least 1h. Default: forever.
  ledger: ""

nats:
  # An existing NATS cluster with JetStream, in place of the embedded store. Each
  # role then has a Deployment of its own.
  url: ""
  # Secrets in the release's namespace, with the keys shown.
  urlSecret: "" # url; in place of the value above
  credsSecret: "" # nats.creds
  caSecret: "" # ca.crt
  clientCertSecret: "" # tls.crt, tls.key
  # Copies of each stream. Use 3 on a cluster of three or more servers.
  streamReplicas: 1

  # Opens the embedded store to custom handlers and subscribers, on port 4222 of
  # the Service, once it has a user.
  listener:
    # Passwords by name, each of 16 characters or more.
    handlers: {}
    subscribers: {}
    usersSecret: "" # users.yaml; in place of the two values above
    tlsSecret: "" # tls.crt, tls.key
    # In place of tlsSecret, where a service mesh or the network encrypts the traffic.
    allowPlaintext: false

# With an external NATS, each role takes `replicas` (default 2) and `resources`.
# The embedded store runs every role in one Pod.
roles:
  watcher: {}
  workers: {}
  deadletter: {}

# With an external NATS, for each role.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Attempts at once on each handler and config, in each Pod.
concurrency: 32
# Requests per second to the API server. 0 leaves the pace to the server.
kubeQPS: 0
# How long running attempts may go on after SIGTERM.
shutdownGraceSeconds: 5

# Whom to tell of escalations. Each is a list of URLs.
notifications:
  slack: []
  # Name every member of an Alertmanager cluster.
  alertmanager: []
  cloudEvents: []
  # In place of the lists: a Secret with any of those three keys, its URLs separated by commas.
  existingSecret: ""
  # Teams, each of which hears only of the namespaces that it selects. The sinks above still hear everything.
  # - name: payments
  #   namespaceSelector: {matchLabels: {team: payments}}
  #   existingSecret: payments-hooks   # or the lists slack, alertmanager and cloudEvents
  routes: []
  # Lets a Slack URL, or one with a login or a query, be http://.
  allowPlaintext: false
  # How long to gather escalations with one cause into one message.
  wait: 30s

# These need the Prometheus operator, and Grafana's dashboard sidecar.
metrics:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

guard:
  # Install the admission policy that enforces pins. It changes nothing until a CRD has one.
  pinPolicy: true
  # Add the right to patch CRDs, to remove pins that have expired.
  pins: false
  # API groups whose CRDs are pinned while they have objects.
  pinGroups: []
  # Lets rules ask for the credential guard. Adds the right to patch Secrets and
  # Leases, and a hook that takes the guard off them at uninstall.
  credentials: false

log:
  level: info
  format: json

networkPolicy:
  enabled: true
  # Peers that may reach metrics and probes. Default: any.
  metricsFrom: []
  # Peers that may reach nats.listener. Default: the release's namespace.
  listenerFrom: []
  # Egress rules. Default: no limit. Allow the API server, DNS, NATS and your backends.
  egress: []
  # The Terraform sandbox reaches DNS and public addresses. These egress rules add to that.
  sandboxEgress: []

service:
  annotations: {}

resources:
  requests: {cpu: 50m, memory: 256Mi}
  limits: {memory: 1Gi}

# On OpenShift, which assigns its own IDs, the three that are 65532 are left out.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

commonLabels: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Default: a role's replicas prefer different nodes.
topologySpreadConstraints: []

extraEnv: []
extraVolumes: []
extraVolumeMounts: []

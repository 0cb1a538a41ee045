image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
fullnameOverride: cleaner
nats:
  url: tls://user:password@one.example.com,tls://two.example.com
  credsSecret: login
  caSecret: ca
  clientCertSecret: client
  streamReplicas: 3
roles:
  watcher: null
  workers: {replicas: 3, resources: {limits: {memory: 2Gi}}}
podDisruptionBudget: {maxUnavailable: 50%}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]

entries:
  - finalizers: [controller.cattle.io/namespace-auth, wrangler.cattle.io/auth-prov-v2-crole]
    controllers: [{name: Rancher, runs: Anywhere, workloads: [rancher, cattle-cluster-agent]}]
    protects: the cleanup of Rancher's access control
    risk: None
    forcing: nothing is left, provided that Rancher no longer manages this cluster

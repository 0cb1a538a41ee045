entries:
  - finalizers: [istio-finalizer.install.istio.io]
    controllers: [{name: the Istio operator, workloads: ["istio-operator*"], labels: [name=istio-operator]}]
    protects: the removal of Istio's components
    risk: Leaks
    forcing: Istio's components stay in the cluster
    cleanupDestroys: Istio's control plane and gateways

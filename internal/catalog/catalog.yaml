entries:
  - finalizers: [kubernetes, customresourcecleanup.apiextensions.k8s.io, foregroundDeletion, orphan]
    protected: true
  - finalizers: [kubernetes.io/pvc-protection, kubernetes.io/pv-protection]
    protected: true
  - finalizers: [machine.cluster.x-k8s.io]
    handler: clusterapi
    waitsFor:
      - reference: spec.infrastructureRef
      - reference: spec.bootstrap.configRef

entries:
  - finalizers: [longhorn.io]
    controllers: [{name: the Longhorn manager, workloads: [longhorn-manager], labels: [app=longhorn-manager]}]
    protects: Longhorn's volumes, replicas and nodes
    risk: LosesData
    forcing: a volume can lose its data, and replica files stay on the nodes
    protected: true
    cleanupDestroys: a volume's replicas, snapshots and claim

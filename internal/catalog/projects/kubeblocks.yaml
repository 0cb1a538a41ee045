entries:
  - finalizers: [cluster.kubeblocks.io/finalizer, component.kubeblocks.io/finalizer]
    controllers: [{name: KubeBlocks, workloads: [kubeblocks], images: [kubeblocks]}]
    protects: the orderly teardown of a database
    risk: LosesData
    forcing: the effect is not known, so assume that the data is lost
    protected: true
    cleanupDestroys: the database, and its volumes if its termination policy says so

entries:
  - finalizers: [restores.velero.io/external-resources-finalizer]
    controllers: [{name: the Velero server, workloads: [velero], labels: ["app.kubernetes.io/name=velero,name!=node-agent", deploy=velero]}]
    protects: a restore's files in object storage
    risk: Leaks
    forcing: a few small files stay in the bucket
    cleanupDestroys: the restore's logs and results

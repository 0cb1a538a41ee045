entries:
  - finalizers: [percona.com/delete-pxc-pvc]
    controllers: [{name: the Percona XtraDB operator, workloads: ["*percona-xtradb-cluster-operator", "*pxc-operator"], labels: [app.kubernetes.io/name=percona-xtradb-cluster-operator, app.kubernetes.io/name=pxc-operator]}]
    protects: the requested deletion of the database's volumes
    risk: Leaks
    forcing: the claims stay, with their data
    cleanupDestroys: the database's volumes

entries:
  - finalizers: [cephcluster.ceph.rook.io]
    controllers: &rook [{name: the Rook operator, workloads: [rook-ceph-operator], labels: [app=rook-ceph-operator]}]
    protects: a Ceph cluster that still has pools, file systems or volumes
    risk: LosesData
    forcing: Ceph is torn down under whatever still uses it
    protected: true
    cleanupDestroys: the Ceph cluster, and under a cleanupPolicy the data on its hosts
  - finalizers: [ceph.rook.io/disaster-protection]
    controllers: *rook
    protects: the monitors' Secret and ConfigMap
    risk: LosesData
    forcing: the keys and addresses needed to recover the Ceph cluster are lost
    protected: true

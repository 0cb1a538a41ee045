entries:
  - finalizers: [cephcluster.ceph.rook.io]
    controllers: &rook [{name: the Rook operator, workloads: [rook-ceph-operator], labels: [app=rook-ceph-operator]}]
    protects: a Ceph cluster that still has pools, file systems or volumes
    risk: LosesData
    forcing: Ceph is torn down under whatever still uses it
    protected: true
    cleanupDestroys: the Ceph cluster, and under a cleanupPolicy the data on its hosts
    leftBehind: "[{'type': 'host directory', 'id': object.?spec.?dataDirHostPath.orValue('')}]"
    byHand: On each host, remove the directory and wipe the OSDs' disks, once their data is not needed.
  - finalizers: ["*.ceph.rook.io"]
    controllers: *rook
    protects: a pool, file system or store that is still in use
    risk: LosesData
    forcing: it stays in Ceph with nothing to manage it, and its daemons go under whatever still uses it
    cleanupDestroys: the pool, file system or store, with its data
    leftBehind: "[{'type': object.kind, 'id': object.?spec.?name.orValue(object.metadata.name), 'location': object.metadata.namespace}]"
    byHand: Find it from Rook's toolbox with `ceph osd pool ls` or `ceph fs ls`, and remove it there.
  - finalizers: [ceph.rook.io/disaster-protection]
    controllers: *rook
    protects: the monitors' Secret and ConfigMap
    risk: LosesData
    forcing: the keys and addresses needed to recover the Ceph cluster are lost
    protected: true

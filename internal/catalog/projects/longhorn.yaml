entries:
  - finalizers: [longhorn.io]
    controllers: [{name: the Longhorn manager, workloads: [longhorn-manager], labels: [app=longhorn-manager]}]
    protects: Longhorn's volumes, replicas and nodes
    risk: LosesData
    forcing: a volume can lose its data, and replica files stay on the nodes
    protected: true
    cleanupDestroys: a volume's replicas, snapshots and claim
    leftBehind: >-
      object.kind == 'Replica' ?
        [{'type': 'directory', 'id': object.spec.diskPath + '/replicas/' + object.spec.dataDirectoryName, 'location': object.spec.nodeID}] :
      object.kind == 'Volume' ? cel.bind(bound, object.?status.?kubernetesStatus, [
        {'type': 'PersistentVolume', 'id': bound.?pvName.orValue('')},
        {'type': 'PersistentVolumeClaim', 'id': bound.?pvcName.orValue(''), 'location': bound.?namespace.orValue('')},
        {'type': 'longhorn/volume', 'id': object.metadata.name}]) : []
    byHand: On each node, look under replicas/ on Longhorn's disks for directories that start with the volume's name.

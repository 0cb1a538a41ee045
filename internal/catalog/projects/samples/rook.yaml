samples:
  - name: a cluster names its directory
    object:
      apiVersion: ceph.rook.io/v1
      kind: CephCluster
      metadata: {name: x, namespace: a, finalizers: [cephcluster.ceph.rook.io]}
      spec: {dataDirHostPath: /var/lib/rook}
    leftBehind:
      - {type: host directory, id: /var/lib/rook}
  - name: a pool is named
    object:
      apiVersion: ceph.rook.io/v1
      kind: CephBlockPool
      metadata: {name: x, namespace: a, finalizers: [cephblockpool.ceph.rook.io]}
    leftBehind:
      - {type: CephBlockPool, id: x, location: a}

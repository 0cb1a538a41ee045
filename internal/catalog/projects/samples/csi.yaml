samples:
  - name: a volume names its disk
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
      spec: {persistentVolumeReclaimPolicy: Delete, csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}}
    leftBehind:
      - {type: disk, id: vol-1, location: ebs.csi.aws.com}
  - name: a migrated volume has no handle
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
      spec: {persistentVolumeReclaimPolicy: Delete, awsElasticBlockStore: {volumeID: vol-1}}
  - name: its disk is retained
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
      spec: {persistentVolumeReclaimPolicy: Retain}
    nothingToClean: true

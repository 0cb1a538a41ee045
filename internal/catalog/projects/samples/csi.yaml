samples:
  - name: a volume names its disk
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
      spec: {persistentVolumeReclaimPolicy: Delete, csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}}
    leftBehind:
      - {type: disk, id: vol-1, location: ebs.csi.aws.com}
  - name: a migrated volume has it in another field
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
      spec: {persistentVolumeReclaimPolicy: Delete, awsElasticBlockStore: {volumeID: vol-1}}
    leftBehind:
      - {type: disk, id: vol-1}
  - name: its disk is retained
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
      spec: {persistentVolumeReclaimPolicy: Retain}
    nothingToClean: true
  - name: a snapshot's content names its handle
    object:
      apiVersion: snapshot.storage.k8s.io/v1
      kind: VolumeSnapshotContent
      metadata: {name: x, finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]}
      spec: {driver: ebs.csi.aws.com}
      status: {snapshotHandle: snap-1}
    leftBehind:
      - {type: snapshot, id: snap-1, location: ebs.csi.aws.com}

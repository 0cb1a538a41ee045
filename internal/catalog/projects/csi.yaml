entries:
  - finalizers: [external-provisioner.volume.kubernetes.io/finalizer]
    controllers: &provisioner [{name: the CSI provisioner, runs: Anywhere, images: ["*csi*provisioner", external-provisioner], containers: [csi-provisioner, external-provisioner]}]
    protects: the deletion of the volume's disk
    risk: Leaks
    forcing: the disk stays, whatever the reclaim policy says
    cleanupDestroys: the disk and its data, if the reclaim policy is Delete
    leftBehind: >-
      [object.spec.?csi.?volumeHandle, object.spec.?awsElasticBlockStore.?volumeID, object.spec.?gcePersistentDisk.?pdName,
       object.spec.?azureDisk.?diskURI, object.spec.?cinder.?volumeID, object.spec.?vsphereVolume.?volumePath].map(id,
        {'type': 'disk', 'id': id.orValue(''), 'location': object.spec.?csi.?driver.orValue('')})
    byHand: Find the disk by its ID in the storage system that the driver serves. Delete it once its data is not needed.
    nothingToClean:
      - when: object.spec.persistentVolumeReclaimPolicy != 'Delete'
        reason: its reclaim policy retains the disk, which is kept on purpose
    # A disk is neither detached nor deleted while its volume is bound, and not deleted while it is attached.
    usedBy: &boundOrAttached
      - of: PersistentVolume
        group: storage.k8s.io
        kind: VolumeAttachment
        names: "[user.spec.source.?persistentVolumeName.orValue('')]"
      - of: PersistentVolume
        kind: PersistentVolumeClaim
        namespace: object.spec.?claimRef.?namespace.orValue('')
        names: "[user.spec.?volumeName.orValue('')]"
        when: object.?status.?phase.orValue('') == 'Bound' && object.spec.?claimRef.?uid.orValue('') == user.metadata.uid
  - finalizers: [provisioner.storage.kubernetes.io/cloning-protection]
    controllers: *provisioner
    protects: a claim that is being cloned
    risk: LosesData
    forcing: the source can vanish before the clone is complete
    protected: true
    usedBy:
      - of: PersistentVolumeClaim
        kind: PersistentVolumeClaim
        names: &source "[user.spec.?dataSource.?name.orValue('')]"
        when: &filling user.spec.dataSource.kind == object.kind && user.?status.?phase.orValue('Pending') == 'Pending'
  - finalizers: [provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection]
    controllers: *provisioner
    protects: a snapshot from which a claim is being filled
    risk: LosesData
    forcing: the snapshot can vanish before the claim has its data
    protected: true
    usedBy:
      - &restores {of: VolumeSnapshot, kind: PersistentVolumeClaim, names: *source, when: *filling}
  - finalizers: ["external-attacher/*"]
    controllers: [{name: the CSI attacher, runs: Anywhere, images: ["*csi*attacher", external-attacher], containers: [csi-attacher, external-attacher]}]
    protects: the detaching of a disk from its node
    risk: LosesData
    forcing: the disk stays attached, and a second attachment can fail or corrupt it
    protected: true
    usedBy: *boundOrAttached
  - finalizers:
      - snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
      - snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection
      - groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection
      - groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection
    controllers: &snapshots [{name: the snapshot controller, runs: Anywhere, workloads: ["*snapshot-controller"], images: ["*snapshot-controller"]}]
    protects: the snapshot in the storage system
    risk: Leaks
    forcing: the snapshot stays in the storage system
    protected: true
    cleanupDestroys: the snapshot, if its deletion policy is Delete
    usedBy:
      - *restores
      - of: VolumeSnapshotContent
        group: snapshot.storage.k8s.io
        kind: VolumeSnapshot
        namespace: object.spec.volumeSnapshotRef.namespace
        when: "!has(user.metadata.deletionTimestamp) && user.metadata.uid == object.spec.volumeSnapshotRef.?uid.orValue('')"
    manages:
      objects: >-
        [{'group': 'snapshot.storage.k8s.io', 'kind': 'VolumeSnapshotContent', 'name': object.?status.?boundVolumeSnapshotContentName.orValue('')}]
      marked: user.spec.volumeSnapshotRef.uid == object.metadata.uid && user.spec.deletionPolicy == 'Delete'
    leftBehind: >-
      [{'type': 'snapshot', 'location': object.?spec.?driver.orValue(''),
        'id': object.?status.?snapshotHandle.or(object.?status.?volumeGroupSnapshotHandle).orValue('')},
       {'type': 'VolumeSnapshotContent', 'id': object.?status.?boundVolumeSnapshotContentName.orValue('')}]
    byHand: Find the snapshot by its handle, which its VolumeSnapshotContent has, and delete it in the storage system.
  - finalizers:
      - snapshot.storage.kubernetes.io/pvc-as-source-protection
      - snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection
      - snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection
    controllers: *snapshots
    protects: the source of a copy in progress, or a member of a group snapshot
    risk: LosesData
    forcing: the copy or the group is left incomplete
    protected: true
    usedBy:
      - *restores
      - of: PersistentVolumeClaim
        group: snapshot.storage.k8s.io
        kind: VolumeSnapshot
        names: "[user.spec.source.?persistentVolumeClaimName.orValue('')]"
        when: user.?status.?readyToUse.orValue(false) != true

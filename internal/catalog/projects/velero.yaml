entries:
  - finalizers: [restores.velero.io/external-resources-finalizer]
    controllers: [{name: the Velero server, workloads: [velero], labels: ["app.kubernetes.io/name=velero,name!=node-agent", deploy=velero]}]
    protects: a restore's files in object storage
    risk: Leaks
    forcing: a few small files stay in the bucket
    cleanupDestroys: the restore's logs and results
    leftBehind: "[{'type': 'velero/files', 'id': 'restores/' + object.metadata.name, 'location': 'the store of ' + object.spec.backupName}]"
    byHand: Delete that folder from the bucket of the backup's storage location.
    nothingToClean:
      - when: object.?spec.?backupName.orValue('') == ''
        reason: it names no backup, so Velero looks for no files

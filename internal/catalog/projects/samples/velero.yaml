samples:
  - name: its files are beside its backup
    object:
      apiVersion: velero.io/v1
      kind: Restore
      metadata: {name: x, namespace: a, finalizers: [restores.velero.io/external-resources-finalizer]}
      spec: {backupName: nightly}
    leftBehind:
      - {type: velero/files, id: restores/x, location: the store of nightly}
  - name: it names no backup
    object:
      apiVersion: velero.io/v1
      kind: Restore
      metadata: {name: x, namespace: a, finalizers: [restores.velero.io/external-resources-finalizer]}
      spec: {scheduleName: nightly}
    nothingToClean: true

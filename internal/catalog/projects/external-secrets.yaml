entries:
  - finalizers: [pushsecret.externalsecrets.io/finalizer]
    controllers: &operator [{name: the External Secrets Operator, workloads: ["*external-secrets"], labels: [app.kubernetes.io/name=external-secrets]}]
    protects: the deletion of the secrets that it pushed
    risk: Leaks
    forcing: the secrets stay in their stores
    cleanupDestroys: the secrets that it pushed to their stores
    leftBehind: >-
      object.status.syncedPushSecrets.map(store, object.status.syncedPushSecrets[store].transformList(_, pushed,
        {'type': 'secret', 'id': pushed.match.remoteRef.remoteKey, 'location': store})).flatten()
      .sortBy(secret, secret.location + '/' + secret.id).distinct()
    byHand: Delete each key in the service behind its store.
    nothingToClean:
      - when: object.?spec.?deletionPolicy.orValue('None') != 'Delete'
        reason: its deletion policy is not Delete, so the secrets are kept on purpose
      - when: object.?status.?syncedPushSecrets.orValue({}).size() == 0
        reason: the operator deletes only the secrets that its status lists, and that lists none
  - finalizers: [secretstore.externalsecrets.io/finalizer]
    controllers: *operator
    protects: a store through which PushSecrets have yet to delete their secrets
    risk: Leaks
    forcing: those PushSecrets can no longer be deleted
    protected: true
    usedBy:
      - group: external-secrets.io
        kind: PushSecret
        key: object.kind + '/' + object.metadata.name
        names: user.?status.?syncedPushSecrets.orValue({}).map(store, store)
        when: user.spec.?deletionPolicy.orValue('') == 'Delete'

samples:
  - name: each remote key is named once
    object:
      apiVersion: external-secrets.io/v1alpha1
      kind: PushSecret
      metadata: {name: x, namespace: a, finalizers: [pushsecret.externalsecrets.io/finalizer]}
      spec: {deletionPolicy: Delete}
      status: {syncedPushSecrets: {SecretStore/vault: {db/user: {match: {remoteRef: {remoteKey: db}}}, db/password: {match: {remoteRef: {remoteKey: db}}}}}}
    leftBehind:
      - {type: secret, id: db, location: SecretStore/vault}
  - name: by default they are kept
    object:
      apiVersion: external-secrets.io/v1alpha1
      kind: PushSecret
      metadata: {name: x, namespace: a, finalizers: [pushsecret.externalsecrets.io/finalizer]}
      spec: {}
      status: {syncedPushSecrets: {SecretStore/vault: {db/user: {match: {remoteRef: {remoteKey: db}}}, db/password: {match: {remoteRef: {remoteKey: db}}}}}}
    nothingToClean: true
  - name: it pushed nothing
    object:
      apiVersion: external-secrets.io/v1alpha1
      kind: PushSecret
      metadata: {name: x, namespace: a, finalizers: [pushsecret.externalsecrets.io/finalizer]}
      spec: {deletionPolicy: Delete}
    nothingToClean: true

samples:
  - name: it is deleted by its resource ID
    object:
      apiVersion: storage.cnrm.cloud.google.com/v1beta1
      kind: StorageBucket
      metadata: {name: x, namespace: a, finalizers: [cnrm.cloud.google.com/finalizer], annotations: {cnrm.cloud.google.com/project-id: "shop"}}
      spec: {resourceID: photos}
    leftBehind:
      - {type: StorageBucket, id: photos, location: shop}
  - name: or else by its name
    object:
      apiVersion: storage.cnrm.cloud.google.com/v1beta1
      kind: StorageBucket
      metadata: {name: x, namespace: a, finalizers: [cnrm.cloud.google.com/finalizer]}
    beside:
      - {apiVersion: core.cnrm.cloud.google.com/v1beta1, kind: ConfigConnector, metadata: {name: configconnector.core.cnrm.cloud.google.com}, spec: {actuationMode: Reconciling}}
    leftBehind:
      - {type: StorageBucket, id: x}
  - name: it is abandoned
    object:
      apiVersion: storage.cnrm.cloud.google.com/v1beta1
      kind: StorageBucket
      metadata: {name: x, namespace: a, finalizers: [cnrm.cloud.google.com/finalizer], annotations: {cnrm.cloud.google.com/deletion-policy: "abandon"}}
    nothingToClean: true
  - name: its namespace is paused
    object:
      apiVersion: storage.cnrm.cloud.google.com/v1beta1
      kind: StorageBucket
      metadata: {name: x, namespace: a, finalizers: [cnrm.cloud.google.com/finalizer]}
    beside:
      - {apiVersion: core.cnrm.cloud.google.com/v1beta1, kind: ConfigConnectorContext, metadata: {name: configconnectorcontext.core.cnrm.cloud.google.com}, spec: {actuationMode: Paused}}
    leftBehind:
      - {type: StorageBucket, id: x}
    paused: true
  - name: the cluster is paused
    object:
      apiVersion: storage.cnrm.cloud.google.com/v1beta1
      kind: StorageBucket
      metadata: {name: x, namespace: a, finalizers: [cnrm.cloud.google.com/finalizer]}
    beside:
      - {apiVersion: core.cnrm.cloud.google.com/v1beta1, kind: ConfigConnector, metadata: {name: configconnector.core.cnrm.cloud.google.com}, spec: {actuationMode: Paused}}
    leftBehind:
      - {type: StorageBucket, id: x}
    paused: true

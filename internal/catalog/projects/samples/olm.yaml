samples:
  - name: its objects are found by their labels
    object:
      apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      metadata: {name: x, namespace: a, finalizers: [operators.coreos.com/csv-cleanup]}
    leftBehind:
      - {type: objects labelled, id: "olm.owner=x,olm.owner.namespace=a"}

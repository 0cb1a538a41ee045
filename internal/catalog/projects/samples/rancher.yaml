samples:
  - name: a namespace names its project's roles
    object:
      apiVersion: v1
      kind: Namespace
      metadata: {name: x, finalizers: [controller.cattle.io/namespace-auth], annotations: {field.cattle.io/projectId: "c-1:p-2"}}
    leftBehind:
      - {type: grant in ClusterRole, id: p-2-namespaces-readonly}
      - {type: grant in ClusterRole, id: p-2-namespaces-edit}
  - name: one in no project may have left it
    object:
      apiVersion: v1
      kind: Namespace
      metadata: {name: x, finalizers: [controller.cattle.io/namespace-auth]}

samples:
  - name: it is named by its resource ID
    object:
      apiVersion: resources.azure.com/v1api20200601
      kind: ResourceGroup
      metadata: {name: x, namespace: a, finalizers: [serviceoperator.azure.com/finalizer], annotations: {serviceoperator.azure.com/resource-id: "/subscriptions/1/resourceGroups/g"}}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
    leftBehind:
      - {type: ResourceGroup, id: /subscriptions/1/resourceGroups/g}
  - name: it is detached
    object:
      apiVersion: resources.azure.com/v1api20200601
      kind: ResourceGroup
      metadata: {name: x, namespace: a, finalizers: [serviceoperator.azure.com/finalizer], annotations: {serviceoperator.azure.com/reconcile-policy: "detach-on-delete"}}
    nothingToClean: true
  - name: its namespace is skipped
    object:
      apiVersion: resources.azure.com/v1api20200601
      kind: ResourceGroup
      metadata: {name: x, namespace: a, finalizers: [serviceoperator.azure.com/finalizer]}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {serviceoperator.azure.com/reconcile-policy: "skip"}}}
    nothingToClean: true
  - name: its own policy overrules its namespace's
    object:
      apiVersion: resources.azure.com/v1api20200601
      kind: ResourceGroup
      metadata: {name: x, namespace: a, finalizers: [serviceoperator.azure.com/finalizer], annotations: {serviceoperator.azure.com/reconcile-policy: "manage"}}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {serviceoperator.azure.com/reconcile-policy: "skip"}}}

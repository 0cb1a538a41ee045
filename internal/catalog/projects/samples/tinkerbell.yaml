samples:
  - name: a machine names its Hardware
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: TinkerbellMachine
      metadata: {name: x, namespace: a, finalizers: [infrastructure.cluster.x-k8s.io/tinkerbellmachine]}
      spec: {hardwareName: slot4}
    leftBehind:
      - {type: tinkerbell/hardware-claim, id: a/slot4}
  - name: the Hardware may be in another namespace
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: TinkerbellMachine
      metadata: {name: x, namespace: a, finalizers: [infrastructure.cluster.x-k8s.io/tinkerbellmachine]}
      spec: {hardwareName: slot4}
      status: {targetNamespace: rack}
    leftBehind:
      - {type: tinkerbell/hardware-claim, id: rack/slot4}
  - name: the provider ID names it too
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: TinkerbellMachine
      metadata: {name: x, namespace: a, finalizers: [infrastructure.cluster.x-k8s.io/tinkerbellmachine]}
      spec: {providerID: "tinkerbell://rack/slot4"}
    leftBehind:
      - {type: tinkerbell/hardware-claim, id: rack/slot4}
  - name: with no name it may have claimed Hardware all the same
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: TinkerbellMachine
      metadata: {name: x, namespace: a, finalizers: [infrastructure.cluster.x-k8s.io/tinkerbellmachine]}
      spec: {}
  - name: Hardware names its own claim
    object:
      apiVersion: tinkerbell.org/v1alpha1
      kind: Hardware
      metadata: {name: x, namespace: a, finalizers: [tinkerbellmachine.infrastructure.cluster.x-k8s.io]}
      spec: {}
    leftBehind:
      - {type: tinkerbell/hardware-claim, id: a/x}

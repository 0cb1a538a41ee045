samples:
  - name: by default nothing is restored
    object:
      apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      metadata: {name: x, namespace: a, finalizers: [finalizer.keda.sh]}
      spec: {scaleTargetRef: {name: web}}
    nothingToClean: true
  - name: a pause of scaling does not stop a deletion
    object:
      apiVersion: keda.sh/v1alpha1
      kind: ScaledJob
      metadata: {name: x, namespace: a, finalizers: [finalizer.keda.sh], annotations: {autoscaling.keda.sh/paused: "true"}}
    nothingToClean: true
  - name: the replica count would be restored
    object:
      apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      metadata: {name: x, namespace: a, finalizers: [finalizer.keda.sh]}
      spec: {scaleTargetRef: {name: web}, advanced: {restoreToOriginalReplicaCount: true}}
      status: {originalReplicaCount: 3}
    leftBehind:
      - {type: replica count, id: web, name: originally 3, location: a}

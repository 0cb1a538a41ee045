entries:
  - finalizers: [finalizer.keda.sh]
    controllers: [{name: the KEDA operator, workloads: [keda-operator], labels: [app=keda-operator]}]
    protects: the end of scaling, and the return to the original replica count
    risk: None
    forcing: the scaled workload keeps its last replica count, which may be zero
    leftBehind: >-
      [{'type': 'replica count', 'id': object.spec.scaleTargetRef.name, 'location': object.metadata.namespace,
        'name': object.?status.?originalReplicaCount.optMap(count, 'originally ' + string(count)).orValue('')}]
    byHand: Give the workload its original replica count with `kubectl scale`.
    nothingToClean:
      - when: object.?spec.?advanced.?restoreToOriginalReplicaCount.orValue(false) != true
        reason: KEDA restores no replica count for it, and garbage collection takes the rest

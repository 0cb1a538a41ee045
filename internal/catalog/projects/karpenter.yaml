entries:
  - finalizers: [karpenter.sh/termination]
    controllers: &karpenter [{name: Karpenter, runs: Anywhere, workloads: [karpenter], labels: [app.kubernetes.io/name=karpenter]}]
    protects: the draining of the node and the termination of its instance
    risk: Leaks
    forcing: the instance keeps running
    cleanupDestroys: the instance, with its Pods and local disks
    usedBy:
      # No drain ends the Pods of a DaemonSet, or static ones.
      - of: Node
        kind: Pod
        field: spec.nodeName
        when: >-
          !(user.?status.?phase.orValue('') in ['Succeeded', 'Failed']) &&
          !user.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in ['DaemonSet', 'Node'])
      - of: NodeClaim
        kind: Node
        names: "[user.?spec.?providerID.orValue('')]"
        key: object.?status.?providerID.orValue('')
        when: has(user.metadata.deletionTimestamp)
  - finalizers: [karpenter.k8s.aws/termination]
    controllers: *karpenter
    protects: an EC2NodeClass that nodes still use
    risk: Leaks
    forcing: what was made for the class stays in AWS
    usedBy:
      - group: karpenter.sh
        kind: NodeClaim
        names: "[user.?spec.?nodeClassRef.?name.orValue('')]"
        when: user.spec.nodeClassRef.?kind.orValue(object.kind) == object.kind

entries:
  - &node
    finalizers: [karpenter.sh/termination]
    controllers: &karpenter [{name: Karpenter, runs: Anywhere, workloads: [karpenter], labels: [app.kubernetes.io/name=karpenter]}]
    protects: the draining of the node and the termination of its instance
    risk: Leaks
    forcing: the instance keeps running
    cleanupDestroys: the instance, with its Pods and local disks
    # A provider ID is CLOUD:///ZONE/INSTANCE on AWS, and longer elsewhere.
    leftBehind: >-
      cel.bind(id, object.?spec.?providerID.or(object.?status.?providerID).orValue(''), id.matches('^aws:///[^/]*/[^/]+$') ?
        [{'type': 'aws/instance', 'id': id.split('/')[4], 'location': id.split('/')[3]}] : [{'type': 'instance', 'id': id}])
    byHand: Check that nothing on the instance is needed, then end it, on AWS with `aws ec2 terminate-instances --instance-ids ID`.
    optionalHandler:
      name: aws
      when: object.?spec.?providerID.or(object.?status.?providerID).orValue('').startsWith('aws://')
    configFoundIn:
      account: the output of `aws sts get-caller-identity`
      region: the Node's label topology.kubernetes.io/region
      vpc: the output of `aws eks describe-cluster`
      cluster: Karpenter's setting clusterName, or the instance's tag eks:eks-cluster-name
    usedBy:
      # No drain ends the Pods of a DaemonSet, or static ones.
      - of: Node
        kind: Pod
        field: spec.nodeName
        drainedBy: aws
        when: >-
          !(user.?status.?phase.orValue('') in ['Succeeded', 'Failed']) &&
          !user.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in ['DaemonSet', 'Node'])
  - <<: *node
    kinds: [NodeClaim.karpenter.sh]
    nothingToClean:
      - when: object.?status.?providerID.orValue('') == ''
        reason: it has no provider ID, and without one Karpenter terminates nothing
    usedBy:
      - kind: Node
        names: "[user.?spec.?providerID.orValue('')]"
        key: object.?status.?providerID.orValue('')
        when: has(user.metadata.deletionTimestamp)
  - finalizers: [karpenter.k8s.aws/termination]
    controllers: *karpenter
    protects: an EC2NodeClass that nodes still use
    risk: Leaks
    forcing: what was made for the class stays in AWS
    leftBehind: "[{'type': 'aws/instance-profile', 'id': has(object.spec.role) ? object.?status.?instanceProfile.orValue('') : ''}]"
    byHand: >-
      Delete the instance profile with `aws iam delete-instance-profile`, after removing its role, and the launch templates whose tag
      karpenter.k8s.aws/ec2nodeclass names the class.
    usedBy:
      - group: karpenter.sh
        kind: NodeClaim
        names: "[user.?spec.?nodeClassRef.?name.orValue('')]"
        when: user.spec.nodeClassRef.?kind.orValue(object.kind) == object.kind

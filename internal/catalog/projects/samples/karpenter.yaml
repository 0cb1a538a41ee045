samples:
  - name: a Node names its instance
    object:
      apiVersion: v1
      kind: Node
      metadata: {name: x, finalizers: [karpenter.sh/termination]}
      spec: {providerID: "aws:///eu-west-1a/i-01"}
    leftBehind:
      - {type: aws/instance, id: i-01, location: eu-west-1a}
  - name: a Node with no ID is drained all the same
    object:
      apiVersion: v1
      kind: Node
      metadata: {name: x, finalizers: [karpenter.sh/termination]}
      spec: {}
  - name: a claim names its instance
    object:
      apiVersion: karpenter.sh/v1
      kind: NodeClaim
      metadata: {name: x, finalizers: [karpenter.sh/termination]}
      status: {providerID: "aws:///eu-west-1a/i-01"}
    leftBehind:
      - {type: aws/instance, id: i-01, location: eu-west-1a}
  - name: another cloud's ID is kept whole
    object:
      apiVersion: karpenter.sh/v1
      kind: NodeClaim
      metadata: {name: x, finalizers: [karpenter.sh/termination]}
      status: {providerID: "azure:///subscriptions/1/vm"}
    leftBehind:
      - {type: instance, id: "azure:///subscriptions/1/vm"}
  - name: a claim never launched
    object:
      apiVersion: karpenter.sh/v1
      kind: NodeClaim
      metadata: {name: x, finalizers: [karpenter.sh/termination]}
      status: {}
    nothingToClean: true
  - name: a class names the profile that was made for it
    object:
      apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: x, finalizers: [karpenter.k8s.aws/termination]}
      spec: {role: node}
      status: {instanceProfile: prod_1}
    leftBehind:
      - {type: aws/instance-profile, id: prod_1}
  - name: a person's own profile is not the class's
    object:
      apiVersion: karpenter.k8s.aws/v1
      kind: EC2NodeClass
      metadata: {name: x, finalizers: [karpenter.k8s.aws/termination]}
      spec: {instanceProfile: ours}
      status: {instanceProfile: ours}

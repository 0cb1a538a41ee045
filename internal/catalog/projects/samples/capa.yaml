samples:
  - name: it names its instance and its bootstrap data
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: AWSMachine
      metadata: {name: x, namespace: a, finalizers: [awsmachine.infrastructure.cluster.x-k8s.io]}
      spec: {providerID: "aws:///eu-west-1a/i-01", cloudInit: {secretPrefix: aws.cluster.x-k8s.io/7}}
    leftBehind:
      - {type: aws/instance, id: i-01}
      - {type: aws/bootstrap-secret, id: aws.cluster.x-k8s.io/7}
  - name: with no ID there may be an instance all the same
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: AWSMachine
      metadata: {name: x, namespace: a, finalizers: [awsmachine.infrastructure.cluster.x-k8s.io]}
      spec: {}

entries:
  - finalizers: [awsmachine.infrastructure.cluster.x-k8s.io]
    controllers: [{name: the AWS provider, workloads: [capa-controller-manager], labels: [cluster.x-k8s.io/provider=infrastructure-aws]}]
    protects: the termination of the instance, and the removal of its bootstrap data
    risk: Leaks
    forcing: the instance keeps running, and its join credentials stay in AWS
    cleanupDestroys: the instance, with its disks
    # Without an ID the provider looks for the instance by its tags, so none proves nothing.
    leftBehind: >-
      cel.bind(id, object.?spec.?providerID.or(object.?spec.?instanceID).orValue(''), [
        {'type': 'aws/instance', 'id': id.substring(id.lastIndexOf('/') + 1)},
        {'type': 'aws/bootstrap-secret', 'id': object.?spec.?cloudInit.?secretPrefix.orValue('')}])
    byHand: >-
      Find the instance by its ID, or by its tag MachineName, and end it with `aws ec2 terminate-instances`. Delete the secrets or
      parameters whose names start with the prefix.
    optionalHandler: {name: aws}
    configFoundIn:
      account: the output of `aws sts get-caller-identity`
      region: spec.region of its AWSCluster or AWSManagedControlPlane
      vpc: spec.network.vpc.id of the same object
      cluster: the name of its Cluster or, on EKS, spec.eksClusterName of its AWSManagedControlPlane
    needs:
      - {group: cluster.x-k8s.io, kind: Cluster, label: cluster.x-k8s.io/cluster-name}

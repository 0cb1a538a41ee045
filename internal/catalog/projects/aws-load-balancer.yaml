entries:
  # A load balancer is found by its tags, so an empty status proves nothing.
  - &balancer
    finalizers: [ingress.k8s.aws/resources, service.k8s.aws/resources, gateway.k8s.aws/alb, gateway.k8s.aws/nlb]
    controllers: &awslb [{name: the AWS Load Balancer Controller, workloads: ["*aws-load-balancer-controller"], labels: [app.kubernetes.io/name=aws-load-balancer-controller]}]
    protects: a load balancer, with its target groups and security groups
    risk: Leaks
    forcing: the load balancer, its target groups and its security groups stay in AWS
    cleanupDestroys: the load balancer, whose address does not come back
    leftBehind: >-
      (object.?status.?loadBalancer.?ingress.orValue([]).map(address, address.?hostname.or(address.?ip).orValue('')) +
        object.?status.?addresses.orValue([]).map(address, address.value)).map(id, {'type': 'aws/load-balancer', 'id': id})
    byHand: >-
      Find the load balancer by its DNS name with `aws elbv2 describe-load-balancers`. Delete it, and then the target groups and
      security groups that have the same stack tag, whose value is NAMESPACE/NAME.
    optionalHandler: &aws {name: aws}
    configFoundIn: &config
      account: the output of `aws sts get-caller-identity`
      region: the load balancer's DNS name, or the controller's flag --aws-region
      vpc: the controller's flag --aws-vpc-id, or the output of `aws eks describe-cluster`
      cluster: the controller's flag --cluster-name, or the load balancer's tag elbv2.k8s.aws/cluster
    alsoRemoves: [elbv2.k8s.aws/resources]
  - <<: *balancer
    finalizers: ["group.ingress.k8s.aws/*"]
    protects: the Ingress's part of a load balancer that a group shares
    forcing: its rules and target groups stay in AWS, and so does the load balancer if no other Ingress is in the group
    cleanupDestroys: its rules and, if it is the last of its group, the load balancer, whose address does not come back
    leftBehind: >-
      object.status.loadBalancer.ingress.map(address, {'type': 'aws/rules-on-load-balancer', 'id': address.?hostname.orValue('')})
    byHand: >-
      Find the load balancer by its DNS name with `aws elbv2 describe-load-balancers`. If other Ingresses are in the group, delete only
      this one's rules and target groups. Otherwise delete all that has the group's name as its ingress.k8s.aws/stack tag.
  - finalizers: [elbv2.k8s.aws/resources]
    controllers: *awslb
    protects: the deregistering of a target group's targets
    risk: Leaks
    forcing: its targets stay registered in the target group
    cleanupDestroys: the registrations of the target group's targets
    leftBehind: "[{'type': 'aws/targets-in-group', 'id': object.?spec.?targetGroupARN.or(object.?spec.?targetGroupName).orValue('')}]"
    byHand: >-
      List the targets with `aws elbv2 describe-target-health --target-group-arn ARN`, and deregister this cluster's. The group
      itself is not the binding's to delete.
    optionalHandler: *aws
    configFoundIn: *config
  - finalizers: [aga.k8s.aws/resources]
    controllers: *awslb
    protects: a Global Accelerator
    risk: Leaks
    forcing: the accelerator stays in AWS
    cleanupDestroys: the accelerator, whose addresses do not come back
    leftBehind: "[{'type': 'aws/accelerator', 'id': object.?status.?acceleratorARN.orValue('')}]"
    byHand: Disable the accelerator and delete it with `aws globalaccelerator`.
  - finalizers: [gateway.k8s.aws/gatewayclass, gateway.k8s.aws/loadbalancerconfigurations, gateway.k8s.aws/listenerruleconfigurations]
    controllers: *awslb
    protects: configuration that a Gateway still uses
    risk: None
    forcing: a Gateway that still uses it loses its configuration
    nothingToClean:
      - {when: "true", reason: the finalizer only waits for what uses it}
    usedBy:
      - {of: GatewayClass, group: gateway.networking.k8s.io, kind: Gateway, names: "[user.spec.gatewayClassName]"}
      - of: LoadBalancerConfiguration
        group: gateway.networking.k8s.io
        kind: Gateway
        names: "[user.spec.?infrastructure.?parametersRef.?name.orValue('')]"
        when: user.spec.infrastructure.parametersRef.kind == object.kind
      - of: LoadBalancerConfiguration
        group: gateway.networking.k8s.io
        kind: GatewayClass
        names: "[user.spec.?parametersRef.?name.orValue('')]"
        when: user.spec.parametersRef.kind == object.kind && user.spec.parametersRef.?namespace.orValue('') == object.metadata.namespace
      - of: ListenerRuleConfiguration
        group: gateway.networking.k8s.io
        kind: HTTPRoute
        when: &filtered >-
          user.spec.?rules.orValue([]).exists(rule, rule.?filters.orValue([]).exists(f,
            has(f.extensionRef) && f.extensionRef.kind == object.kind && f.extensionRef.name == object.metadata.name))
      - {of: ListenerRuleConfiguration, group: gateway.networking.k8s.io, kind: GRPCRoute, when: *filtered}

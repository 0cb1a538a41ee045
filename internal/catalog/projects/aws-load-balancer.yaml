entries:
  - finalizers:
      - ingress.k8s.aws/resources
      - "group.ingress.k8s.aws/*"
      - service.k8s.aws/resources
      - elbv2.k8s.aws/resources
      - gateway.k8s.aws/alb
      - gateway.k8s.aws/nlb
      - aga.k8s.aws/resources
    controllers: &awslb [{name: the AWS Load Balancer Controller, workloads: ["*aws-load-balancer-controller"], labels: [app.kubernetes.io/name=aws-load-balancer-controller]}]
    protects: load balancers, targets, security groups and accelerators
    risk: Leaks
    forcing: load balancers, target groups and security groups stay in AWS
    cleanupDestroys: what AWS has for it, such as a load balancer with its address
  - finalizers: [gateway.k8s.aws/gatewayclass, gateway.k8s.aws/loadbalancerconfigurations, gateway.k8s.aws/listenerruleconfigurations]
    controllers: *awslb
    protects: configuration that a Gateway still uses
    risk: None
    forcing: a Gateway that still uses it loses its configuration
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

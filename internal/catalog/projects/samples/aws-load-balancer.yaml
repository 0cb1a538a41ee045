samples:
  - name: an Ingress names its load balancer
    object:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: x, namespace: a, finalizers: [ingress.k8s.aws/resources]}
      status: {loadBalancer: {ingress: [{hostname: web.elb.amazonaws.com}]}}
    leftBehind:
      - {type: aws/load-balancer, id: web.elb.amazonaws.com}
  - name: one with no address may have one all the same
    object:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: x, namespace: a, finalizers: [ingress.k8s.aws/resources]}
      status: {loadBalancer: {}}
  - name: a group's member names the shared one
    object:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: x, namespace: a, finalizers: [group.ingress.k8s.aws/shop]}
      status: {loadBalancer: {ingress: [{hostname: web.elb.amazonaws.com}]}}
    leftBehind:
      - {type: aws/rules-on-load-balancer, id: web.elb.amazonaws.com}
  - name: a Service names its own
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: x, namespace: a, finalizers: [service.k8s.aws/resources]}
      status: {loadBalancer: {ingress: [{hostname: web.elb.amazonaws.com}]}}
    leftBehind:
      - {type: aws/load-balancer, id: web.elb.amazonaws.com}
  - name: so does a Gateway
    object:
      apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      metadata: {name: x, namespace: a, finalizers: [gateway.k8s.aws/alb]}
      status: {addresses: [{type: Hostname, value: web.elb.amazonaws.com}]}
    leftBehind:
      - {type: aws/load-balancer, id: web.elb.amazonaws.com}
  - name: a binding names its target group
    object:
      apiVersion: elbv2.k8s.aws/v1beta1
      kind: TargetGroupBinding
      metadata: {name: x, namespace: a, finalizers: [elbv2.k8s.aws/resources]}
      spec: {targetGroupARN: "arn:group"}
    leftBehind:
      - {type: aws/targets-in-group, id: "arn:group"}
  - name: an accelerator is named by its ARN
    object:
      apiVersion: aga.k8s.aws/v1beta1
      kind: GlobalAccelerator
      metadata: {name: x, namespace: a, finalizers: [aga.k8s.aws/resources]}
      status: {acceleratorARN: "arn:aga"}
    leftBehind:
      - {type: aws/accelerator, id: "arn:aga"}
  - name: a class only waits
    object:
      apiVersion: gateway.networking.k8s.io/v1
      kind: GatewayClass
      metadata: {name: x, finalizers: [gateway.k8s.aws/gatewayclass]}
    nothingToClean: true

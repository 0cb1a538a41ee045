# Delete the load balancers and instances that their controllers have not.
# Fill in the config first: as it stands it matches no account, and every cleanup is refused.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: aws
spec:
  budget: {cleanups: 20, per: 1h}
  rules:
    - name: load-balancers
      match:
        apiGroups: ["", networking.k8s.io, gateway.networking.k8s.io, elbv2.k8s.aws]
        resources: [services, ingresses, gateways, targetgroupbindings]
        finalizers:
          - ingress.k8s.aws/resources
          - group.ingress.k8s.aws/*
          - service.k8s.aws/resources
          - gateway.k8s.aws/alb
          - gateway.k8s.aws/nlb
          - elbv2.k8s.aws/resources
          - service.kubernetes.io/load-balancer-cleanup
      after: 15m
      handler:
        name: aws
        config: &config
          account: "000000000000"
          region: us-east-1
          vpc: vpc-00000000
          cluster: my-cluster
          # The namespaces whose Ingresses may delete a group's load balancer:
          # ingressGroups: {shop: [team-a, team-b]}
    - name: karpenter
      match:
        apiGroups: ["", karpenter.sh]
        resources: [nodes, nodeclaims]
        finalizers: [karpenter.sh/termination]
      after: 30m
      handler: {name: aws, config: *config}
      # To have a person confirm each drain:
      # approval: Required
    # Use it with clusterapi.yaml. A management cluster needs one such rule for each
    # Cluster, with its own config and an objectSelector for cluster.x-k8s.io/cluster-name.
    - name: cluster-api
      match:
        apiGroups: [infrastructure.cluster.x-k8s.io]
        resources: [awsmachines]
        finalizers: [awsmachine.infrastructure.cluster.x-k8s.io]
      after: 15m
      handler: {name: aws, config: *config}

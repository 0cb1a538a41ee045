# Power off and free the Hardware of a TinkerbellMachine whose provider has not
# done so in ten minutes. Use it beside a policy for Cluster API's own objects.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: tinkerbell
spec:
  rules:
    - name: machines-and-hardware
      match:
        apiGroups: [infrastructure.cluster.x-k8s.io, tinkerbell.org]
        finalizers:
          - infrastructure.cluster.x-k8s.io/tinkerbellmachine
          - tinkerbellmachine.infrastructure.cluster.x-k8s.io
      after: 10m
      handler:
        name: tinkerbell
        # Where Hardware is kept outside its machine's namespace:
        # config: {hardwareNamespaces: [tink-system]}

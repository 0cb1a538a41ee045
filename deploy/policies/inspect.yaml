# Release what the catalog proves to have nothing to clean, once its controller has
# had ten minutes. Nothing is deleted. Any other object goes to a person, with what
# a strip would leave behind. Add the kinds that you run to the chart's rbac.release.
#
# Crossplane's composites are left out: once one is released, garbage collection
# deletes all that it composed. `lastrites resolve` says so, and asks.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: inspect
spec:
  rules:
    - name: nothing-to-clean
      match:
        finalizers:
          - acme.cert-manager.io/finalizer
          - argocd.argoproj.io/hook-finalizer
          - cluster.cluster.k8s.io
          - cnrm.cloud.google.com/finalizer
          - external-provisioner.volume.kubernetes.io/finalizer
          - finalizer.acme.cert-manager.io
          - finalizer.keda.sh
          - finalizer.managedresource.crossplane.io
          - finalizers.*.services.k8s.aws/*
          - finalizers.fluxcd.io
          - gateway.k8s.aws/gatewayclass
          - gateway.k8s.aws/listenerruleconfigurations
          - gateway.k8s.aws/loadbalancerconfigurations
          - karpenter.sh/termination
          - pushsecret.externalsecrets.io/finalizer
          - resources-finalizer.argocd.argoproj.io
          - restores.velero.io/external-resources-finalizer
          - serviceoperator.azure.com/finalizer
          - strimzi.io/topic-operator
      after: 10m
      handler:
        name: inspect

# Prune a Kustomization, or uninstall a HelmRelease, whose controller has not done
# so in ten minutes. This deletes workloads. Use it beside inspect.yaml, which
# releases Flux's sources and the HelmCharts that an uninstall deletes.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: flux
spec:
  rules:
    - name: kustomizations-and-helmreleases
      match:
        apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]
        finalizers: [finalizers.fluxcd.io]
      after: 10m
      handler:
        name: flux
        # config:
        #   # Where the controllers run with --default-service-account:
        #   defaultServiceAccount: default
        #   # To let claims and Namespaces go too:
        #   allowKinds: [PersistentVolumeClaim, Namespace]

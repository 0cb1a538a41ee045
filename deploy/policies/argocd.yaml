# Delete what an Argo CD Application deployed, if its controller has not done so
# in half an hour. To have a person confirm each, add `approval: Required`.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: argocd
spec:
  rules:
    - name: applications
      match:
        apiGroups: [argoproj.io]
        resources: [applications]
        finalizers:
          - resources-finalizer.argocd.argoproj.io
          - resources-finalizer.argocd.argoproj.io/foreground
          - resources-finalizer.argocd.argoproj.io/background
      after: 30m
      handler:
        name: argocd
        # Where Argo CD is not in the namespace argocd, or its Applications have claims:
        # config: {namespace: openshift-gitops, allowKinds: [PersistentVolumeClaim]}

samples:
  - name: claims come first, and CRDs are never deleted
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [resources-finalizer.argocd.argoproj.io/background]}
      status: {resources: [{kind: Deployment, namespace: p, name: web}, {kind: CustomResourceDefinition, name: c}, {kind: Namespace, name: p}]}
    leftBehind:
      - {type: Namespace, id: p}
      - {type: Deployment, id: web, location: p}
  - name: a remote destination is named
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [resources-finalizer.argocd.argoproj.io]}
      spec: {destination: {name: edge}}
      status: {resources: [{kind: Deployment, namespace: p, name: web}]}
    leftBehind:
      - {type: Deployment, id: web, location: p of the cluster edge}
  - name: an empty status proves nothing
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [resources-finalizer.argocd.argoproj.io]}
      status: {resources: []}
  - name: it is not reconciled
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [resources-finalizer.argocd.argoproj.io], annotations: {argocd.argoproj.io/skip-reconcile: "true"}}
    paused: true
  - name: a project only waits
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: AppProject
      metadata: {name: x, namespace: a, finalizers: [resources-finalizer.argocd.argoproj.io]}
    nothingToClean: true
  - name: a set is never shown to be harmless
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: ApplicationSet
      metadata: {name: x, namespace: a, finalizers: [resources-finalizer.argocd.argoproj.io]}
  - name: hooks before the cascade are paused too
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [pre-delete-finalizer.argocd.argoproj.io], annotations: {argocd.argoproj.io/skip-reconcile: "true"}}
    paused: true
  - name: so are hooks after it
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [post-delete-finalizer.argocd.argoproj.io], annotations: {argocd.argoproj.io/skip-reconcile: "true"}}
    paused: true
  - name: so is the hooks' removal
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: x, namespace: a, finalizers: [post-delete-finalizer.argocd.argoproj.io/cleanup], annotations: {argocd.argoproj.io/skip-reconcile: "true"}}
    paused: true
  - name: a hook's finalizer cleans nothing
    object:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: x, namespace: a, finalizers: [argocd.argoproj.io/hook-finalizer]}
    nothingToClean: true

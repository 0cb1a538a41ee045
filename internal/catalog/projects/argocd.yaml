entries:
  - finalizers: [resources-finalizer.argocd.argoproj.io, resources-finalizer.argocd.argoproj.io/foreground, resources-finalizer.argocd.argoproj.io/background]
    controllers: &argo [{name: the Argo CD application controller, workloads: ["*argocd-application-controller", "*gitops-application-controller"], labels: [app.kubernetes.io/name=argocd-application-controller]}]
    protects: the deletion of what the Application deployed
    risk: Leaks
    forcing: what it deployed keeps running
    cleanupDestroys: everything that the Application deployed, claims included
    # The status is only the last comparison's result, so an empty one proves nothing.
    leftBehind: >-
      object.kind == 'AppProject' ? [] :
      cel.bind(pruned, object.?status.?resources.orValue([]).filter(r, has(r.name) && r.kind != 'CustomResourceDefinition'),
        pruned.size() == 0 ? dyn(null) : pruned.map(r, {'type': r.kind, 'id': r.name, 'location': r.?namespace.orValue('')}))
    usedBy:
      - of: AppProject
        group: argoproj.io
        kind: Application
        namespace: "''"
        names: "[user.spec.?project.orValue('') == '' ? 'default' : user.spec.project]"
        when: user.metadata.namespace == object.metadata.namespace || object.?spec.?sourceNamespaces.orValue([]).size() > 0
  - finalizers:
      - pre-delete-finalizer.argocd.argoproj.io
      - "pre-delete-finalizer.argocd.argoproj.io/*"
      - post-delete-finalizer.argocd.argoproj.io
      - "post-delete-finalizer.argocd.argoproj.io/*"
      - argocd.argoproj.io/hook-finalizer
    controllers: *argo
    protects: the running of hooks
    risk: Leaks
    forcing: whatever the hooks would have cleaned up stays

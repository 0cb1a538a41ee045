entries:
  - finalizers: [resources-finalizer.argocd.argoproj.io, resources-finalizer.argocd.argoproj.io/foreground, resources-finalizer.argocd.argoproj.io/background]
    controllers: &argo [{name: the Argo CD application controller, namespace: argocd, workloads: ["*argocd-application-controller", "*gitops-application-controller"], labels: [app.kubernetes.io/name=argocd-application-controller]}]
    protects: the deletion of what the Application deployed
    risk: Leaks
    forcing: what it deployed keeps running
    cleanupDestroys: everything that the Application deployed, claims included
    optionalHandler:
      name: argocd
      # Any name may be this cluster's, by a cluster Secret.
      when: >-
        object.kind == 'Application' &&
        object.spec.destination.?server.orValue('') in ['', 'https://kubernetes.default.svc', 'https://kubernetes.default.svc/']
    goesAfter: [pre-delete-finalizer.argocd.argoproj.io]
    # The status is only the last comparison's result, so an empty one proves nothing.
    leftBehind: >-
      cel.bind(to, object.?spec.?destination.?name.or(object.?spec.?destination.?server).orValue('in-cluster'),
      cel.bind(cluster, to in ['in-cluster', 'https://kubernetes.default.svc'] ? '' : ' of the cluster ' + to,
        object.?status.?resources.orValue([]).filter(r, has(r.name) && r.kind != 'CustomResourceDefinition').map(r,
          {'type': r.kind, 'id': r.name, 'location': (r.?namespace.orValue('') + cluster).trim()})))
    byHand: >-
      In the destination cluster, find the objects whose argocd.argoproj.io/tracking-id annotation or app.kubernetes.io/instance
      label names the Application, and delete those that you do not need.
    pausedWhen: &skipped
      - when: object.metadata.?annotations[?'argocd.argoproj.io/skip-reconcile'].orValue('') in ['true', 'True', 'TRUE', 't', 'T', '1']
        reason: has the annotation argocd.argoproj.io/skip-reconcile
        annotation: argocd.argoproj.io/skip-reconcile
    needs:
      - {group: argoproj.io, kind: AppProject, name: spec.project, namespace: status.controllerNamespace}
    manages:
      objects: >-
        !(object.spec.destination.?name.or(object.spec.destination.?server).orValue('') in ['in-cluster', 'https://kubernetes.default.svc']) ? [] :
        object.?status.?resources.orValue([]).filter(r, has(r.name) && r.kind != 'CustomResourceDefinition').map(r,
          {'group': r.?group.orValue(''), 'kind': r.kind, 'namespace': r.?namespace.orValue(''), 'name': r.name})
      marked: >-
        user.metadata.?annotations[?'argocd.argoproj.io/tracking-id'].or(user.metadata.?labels[?'app.kubernetes.io/instance']).orValue('').split(':')[0]
          in [object.metadata.name, object.metadata.namespace + '_' + object.metadata.name]
  - finalizers: [resources-finalizer.argocd.argoproj.io]
    kinds: [AppProject]
    controllers: *argo
    protects: a project that Applications still use
    risk: None
    forcing: an Application that still uses it can no longer be deleted
    nothingToClean:
      - {when: "true", reason: "a project's finalizer only waits for its Applications"}
    usedBy:
      - group: argoproj.io
        kind: Application
        namespace: "''"
        names: "[user.spec.?project.orValue('') == '' ? 'default' : user.spec.project]"
        when: user.metadata.namespace == object.metadata.namespace || object.?spec.?sourceNamespaces.orValue([]).size() > 0
  - finalizers: [resources-finalizer.argocd.argoproj.io]
    kinds: [ApplicationSet]
    controllers: [{name: the Argo CD ApplicationSet controller, namespace: argocd, workloads: ["*applicationset-controller"], labels: [app.kubernetes.io/name=argocd-applicationset-controller]}]
    protects: Applications that are meant to outlive the set, or to go in reverse order
    risk: LosesData
    forcing: garbage collection takes its Applications at once, and with them what they deployed
    cleanupDestroys: its Applications and what they deployed, unless its policy keeps them
  - &hooks
    finalizers: [post-delete-finalizer.argocd.argoproj.io]
    controllers: *argo
    protects: the running of hooks
    risk: Leaks
    forcing: whatever the hooks would have cleaned up stays
    byHand: Read the Application's PreDelete and PostDelete hooks in its source, and do what they would have done.
    pausedWhen: *skipped
  - <<: *hooks
    finalizers: [pre-delete-finalizer.argocd.argoproj.io]
    setsOff: the Application's cascade, if it has one, although its hooks have not run
  - <<: *hooks
    finalizers: ["pre-delete-finalizer.argocd.argoproj.io/*", "post-delete-finalizer.argocd.argoproj.io/*"]
    protects: the removal of the hooks that have run
    forcing: the hooks' own objects stay
    byHand: Delete the Application's objects that have the annotation argocd.argoproj.io/hook.
  - finalizers: [argocd.argoproj.io/hook-finalizer]
    controllers: *argo
    protects: a hook's result, until a sync has read it
    risk: None
    forcing: a sync that is under way may not learn how the hook ended
    nothingToClean:
      - {when: "true", reason: the finalizer only keeps a hook until its result is read}

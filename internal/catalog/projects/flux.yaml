entries:
  - finalizers: [finalizers.fluxcd.io]
    controllers:
      - {name: Flux's source controller, groups: [source.toolkit.fluxcd.io], workloads: [source-controller], images: [source-controller]}
      - {name: Flux's kustomize controller, groups: [kustomize.toolkit.fluxcd.io], workloads: [kustomize-controller], images: [kustomize-controller]}
      - {name: Flux's Helm controller, groups: [helm.toolkit.fluxcd.io], workloads: [helm-controller], images: [helm-controller]}
      - {name: Flux's notification controller, groups: [notification.toolkit.fluxcd.io], workloads: [notification-controller], images: [notification-controller]}
    protects: pruning, uninstalling, and the removal of artifacts
    risk: Leaks
    forcing: >-
      an uninstall that Helm has begun goes on, and deletes the workloads; otherwise what a Kustomization or HelmRelease
      deployed stays, and a source leaves nothing
    cleanupDestroys: what it deployed, claims, Namespaces and CRDs included
    # An ID is NAMESPACE_NAME_GROUP_KIND. Older controllers give a HelmRelease no inventory.
    leftBehind: >-
      !(object.kind in ['Kustomization', 'HelmRelease']) || object.?spec.?suspend.orValue(false) ? [] :
      cel.bind(policy, object.?spec.?deletionPolicy.orValue('MirrorPrune'),
        object.kind == 'Kustomization' && (policy == 'Orphan' || policy == 'MirrorPrune' && !object.?spec.?prune.orValue(false))) ? [] :
      cel.bind(ids, object.?status.?inventory.?entries.orValue([]).map(entry, entry.id),
        ids.size() == 0 ? dyn(null) : ids.map(id, cel.bind(head, id.substring(0, id.lastIndexOf('_')), {
          'type': id.substring(id.lastIndexOf('_') + 1),
          'id': head.substring(head.indexOf('_') + 1, head.lastIndexOf('_')).replace('__', ':'),
          'location': head.substring(0, head.indexOf('_'))})))

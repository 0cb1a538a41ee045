entries:
  - &flux
    finalizers: [finalizers.fluxcd.io]
    controllers:
      - {name: Flux's source controller, groups: [source.toolkit.fluxcd.io], namespace: flux-system, workloads: [source-controller], images: [source-controller]}
      - {name: Flux's kustomize controller, groups: [kustomize.toolkit.fluxcd.io], namespace: flux-system, workloads: [kustomize-controller], images: [kustomize-controller]}
      - {name: Flux's Helm controller, groups: [helm.toolkit.fluxcd.io], namespace: flux-system, workloads: [helm-controller], images: [helm-controller]}
      - {name: Flux's notification controller, groups: [notification.toolkit.fluxcd.io], namespace: flux-system, workloads: [notification-controller], images: [notification-controller]}
      - {name: Flux's image reflector, groups: [image.toolkit.fluxcd.io], namespace: flux-system, workloads: [image-reflector-controller], images: [image-reflector-controller]}
    protects: a Flux controller's cleanup
    risk: Leaks
    forcing: whatever the controller made for it stays
  - &cached
    <<: *flux
    kinds: ["*.source.toolkit.fluxcd.io", "*.notification.toolkit.fluxcd.io", ImageRepository.image.toolkit.fluxcd.io, ImagePolicy.image.toolkit.fluxcd.io]
    protects: the controller's own cache
    risk: None
    forcing: the controller keeps its cached copy until it restarts
    nothingToClean:
      - {when: "true", reason: Flux clears only its own cache}
  - <<: *cached
    kinds: [ImageUpdateAutomation.image.toolkit.fluxcd.io]
    controllers: [{name: Flux's image automation controller, namespace: flux-system, workloads: [image-automation-controller], images: [image-automation-controller]}]
  - <<: *flux
    kinds: [Kustomization.kustomize.toolkit.fluxcd.io]
    protects: the pruning of what it applied
    forcing: what it applied stays
    cleanupDestroys: &deployed what it deployed, claims, Namespaces and CRDs included
    optionalHandler: &handler {name: flux, when: "!has(object.spec.kubeConfig) && !object.apiVersion.endsWith('beta1')"}
    # An ID is NAMESPACE_NAME_GROUP_KIND.
    leftBehind: >-
      cel.bind(cluster, has(object.spec.kubeConfig) ? ' of a remote cluster' : '',
        object.status.inventory.entries.map(entry, cel.bind(id, entry.id, cel.bind(head, id.substring(0, id.lastIndexOf('_')), {
          'type': id.substring(id.lastIndexOf('_') + 1),
          'id': head.substring(head.indexOf('_') + 1, head.lastIndexOf('_')).replace('__', ':'),
          'location': head.substring(0, head.indexOf('_')) + cluster}))))
    byHand: >-
      The objects have the labels kustomize.toolkit.fluxcd.io/name and /namespace. Delete those that you do not need; Flux would have
      kept any that is marked prune: disabled.
    nothingToClean:
      - when: object.?spec.?suspend.orValue(false) == true
        reason: &suspended it is suspended, so what it deployed is kept on purpose
      - when: object.?spec.?deletionPolicy.orValue('') == 'Orphan'
        reason: its deletion policy is Orphan, so what it deployed is kept on purpose
      - when: object.spec.?deletionPolicy.orValue('') in ['', 'MirrorPrune'] && object.spec.?prune.orValue(false) == false
        reason: it does not prune, so what it deployed is kept on purpose
      # Before v1beta2 there was a snapshot in place of the inventory. An apply that is under way writes it only as it ends.
      - when: >-
          object.?status.?inventory.?entries.orValue([]).size() == 0 && !object.?status.?snapshot.hasValue() &&
          !object.?status.?conditions.orValue([]).exists(c, c.type == 'Reconciling' && c.?reason.orValue('') == 'Progressing')
        reason: Flux prunes only what its inventory lists, and that is empty
    needs:
      - {kind: Secret, name: spec.kubeConfig.secretRef.name}
    manages: &inventory
      objects: >-
        has(object.spec.kubeConfig) ? [] : object.?status.?inventory.?entries.orValue([]).map(entry,
          cel.bind(id, entry.id, cel.bind(head, id.substring(0, id.lastIndexOf('_')), {
            'namespace': head.substring(0, head.indexOf('_')),
            'name': head.substring(head.indexOf('_') + 1, head.lastIndexOf('_')).replace('__', ':'),
            'group': head.substring(head.lastIndexOf('_') + 1),
            'kind': id.substring(id.lastIndexOf('_') + 1)})))
      marked: >-
        cel.bind(group, object.apiVersion.split('/')[0],
          user.metadata.labels[group + '/name'] == object.metadata.name &&
          user.metadata.labels[group + '/namespace'] == object.metadata.namespace)
      waits: object.spec.?deletionPolicy.orValue('') == 'WaitForTermination'
      as: "has(object.spec.kubeConfig) ? '' : object.spec.?serviceAccountName.orValue('')"
      needsKinds: true
  - <<: *flux
    kinds: [HelmRelease.helm.toolkit.fluxcd.io]
    protects: the uninstall of the release
    forcing: the release and its workloads stay, unless Helm has begun the uninstall, which goes on
    cleanupDestroys: *deployed
    optionalHandler: *handler
    # The status decides which release it is. During the first install only the spec names it.
    # The inventory has the chart's crds/ too, which Helm keeps.
    leftBehind: >-
      cel.bind(cluster, has(object.spec.kubeConfig) ? ' of a remote cluster' : '',
      cel.bind(latest, object.?status.?history.orValue([]).sortBy(revision, -revision.version)[?0],
        [{'type': 'helm/release',
          'id': latest.?name.or(object.spec.?releaseName).orValue(
            object.spec.?targetNamespace.optMap(target, target + '-').orValue('') + object.metadata.name),
          'location': object.?status.?storageNamespace.or(object.spec.?storageNamespace).orValue(object.metadata.namespace) + cluster}] +
        object.?status.?inventory.?entries.orValue([]).filter(entry, !entry.id.endsWith('_CustomResourceDefinition'))
        .map(entry, cel.bind(id, entry.id, cel.bind(head, id.substring(0, id.lastIndexOf('_')), {
          'type': id.substring(id.lastIndexOf('_') + 1),
          'id': head.substring(head.indexOf('_') + 1, head.lastIndexOf('_')).replace('__', ':'),
          'location': head.substring(0, head.indexOf('_')) + cluster}))) +
        [{'type': 'HelmChart', 'id': object.?status.?helmChart.orValue('')}]))
    byHand: >-
      Run `helm uninstall RELEASE --namespace NAMESPACE`. If the release's Secrets went with their namespace, delete the objects that
      have the labels helm.toolkit.fluxcd.io/name and /namespace, but keep CRDs and whatever is annotated helm.sh/resource-policy.
      Then delete the HelmChart.
    nothingToClean:
      # The controller of v2beta1 deleted the chart all the same.
      - when: >-
          object.?spec.?suspend.orValue(false) == true &&
          !(object.apiVersion.endsWith('/v2beta1') && object.?status.?helmChart.orValue('') != '')
        reason: *suspended
      # The controller of v2beta1 went by the spec.
      - when: >-
          !object.apiVersion.endsWith('/v2beta1') &&
          !['storageNamespace', 'helmChart', 'history', 'lastReleaseRevision'].exists(field, field in object.?status.orValue({}))
        reason: Flux uninstalls only the release and the chart that its status names, and that names neither
    manages:
      <<: *inventory
      waits: "!object.spec.?uninstall.?disableWait.orValue(false)"
    hooks:
      - &hook
        group: batch
        kind: Job
        namespace: object.spec.?targetNamespace.orValue(object.metadata.namespace)
        labels: "{'helm.toolkit.fluxcd.io/name': object.metadata.name, 'helm.toolkit.fluxcd.io/namespace': object.metadata.namespace}"
        when: user.metadata.annotations['helm.sh/hook'].contains('-delete') && !user.?status.?completionTime.hasValue()
      - <<: *hook
        group: ""
        kind: Pod
        when: user.metadata.annotations['helm.sh/hook'].contains('-delete') && user.?status.?phase.orValue('') != 'Succeeded'
    progressIn:
      kind: Secret
      namespace: object.status.storageNamespace
      labels: "{'owner': 'helm', 'status': 'uninstalling', 'name': object.status.history.sortBy(revision, -revision.version)[0].name}"
  - finalizers: [source.extensions.fluxcd.io/finalizer]
    controllers: [{name: Flux's source watcher, namespace: flux-system, workloads: [source-watcher], images: [source-watcher]}]
    protects: the removal of the artifacts that it generated
    risk: Leaks
    forcing: its ExternalArtifacts stay
    leftBehind: >-
      object.status.inventory.map(artifact,
        {'type': 'ExternalArtifact', 'id': artifact.name, 'location': artifact.?namespace.orValue(object.metadata.namespace)})
    byHand: Delete each ExternalArtifact with kubectl, once nothing deploys from it.

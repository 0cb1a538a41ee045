entries:
  - &managed
    finalizers: [finalizer.managedresource.crossplane.io]
    controllers: &provider
      - name: the Crossplane provider
        labels: [pkg.crossplane.io/provider]
        workloads: ["provider-*", "*-provider-*"]
        perGroup: true
    protects: the external resource
    risk: Leaks
    forcing: the external resource stays
    cleanupDestroys: the external resource and its data, unless its policies keep it
    # The name is recorded after the create, so having none proves nothing.
    leftBehind: >-
      cel.bind(name, object.metadata.?annotations[?'crossplane.io/external-name'].orValue(''),
      cel.bind(ids, [object.?status.?atProvider.?arn.orValue(''), name, object.?status.?atProvider.?id.orValue('')].filter(id, id != ''),
        ids.slice(0, ids.size() > 0 ? 1 : 0).map(id, {
          'type': object.kind, 'id': string(id), 'name': string(id).contains(name) ? '' : name,
          'location': object.?spec.?forProvider.?region.or(object.?spec.?forProvider.?location).orValue('')})))
    byHand: >-
      In the account of its ProviderConfig, find the resource by that ID and delete it. If a create was pending, look also for one
      under a name that was never recorded.
    # Whatever the policies, Crossplane 1 deletes what it published to an external secret store.
    nothingToClean:
      - when: >-
          cel.bind(policies, object.?spec.?managementPolicies.orValue(['*']),
            policies.size() > 0 && !('*' in policies) && !('Delete' in policies)) &&
          !object.spec.?publishConnectionDetailsTo.hasValue()
        reason: &undeletable its management policies allow no delete, so the resource is kept on purpose
      # An explicit Delete among the management policies overrules Orphan, and namespaced kinds ignore it.
      - when: >-
          object.?spec.?deletionPolicy.orValue('') == 'Orphan' && object.spec.?managementPolicies.orValue(['*']) == ['*'] &&
          !has(object.metadata.namespace) && !object.spec.?publishConnectionDetailsTo.hasValue()
        reason: &orphaned its deletion policy is Orphan, so the resource is kept on purpose
    pausedWhen:
      - &paused
        when: object.metadata.?annotations[?'crossplane.io/paused'].orValue('') == 'true'
        reason: has the annotation crossplane.io/paused
        annotation: crossplane.io/paused
      - when: object.?spec.?managementPolicies.orValue(['*']) == []
        reason: has an empty list of management policies
    goesLast: true
    needs:
      - family: true
        kind: ProviderConfig
        from: spec.providerConfigRef
        name: name
        when: {kind: ["", ProviderConfig]}
        credential: true
        needs: &login
          - {kind: Secret, from: spec.credentials, name: secretRef.name, namespace: secretRef.namespace, when: {source: [Secret]}, credential: true}
      - {family: true, kind: ClusterProviderConfig, from: spec.providerConfigRef, name: name, when: {kind: [ClusterProviderConfig]}, credential: true, needs: *login}
  - <<: *managed
    kinds: [Object.kubernetes.crossplane.io, Object.kubernetes.m.crossplane.io]
    forcing: its object stays, perhaps in another cluster, and what it refers to keeps a finalizer
    leftBehind: >-
      cel.bind(manifest, object.spec.forProvider.manifest, [{
        'type': manifest.kind, 'id': manifest.?metadata.?name.orValue(object.metadata.name),
        'location': manifest.?metadata.?namespace.orValue('')}])
    byHand: >-
      Delete the object in the cluster of its ProviderConfig. Take the finalizer kubernetes.crossplane.io/referred-by-object-UID off
      whatever it referred to.
    # Whatever its policies, the provider takes a finalizer off each reference.
    nothingToClean:
      - when: >-
          object.spec.?references.orValue([]).size() == 0 && cel.bind(policies, object.spec.?managementPolicies.orValue(['*']),
            policies.size() > 0 && !('*' in policies) && !('Delete' in policies)) &&
          !object.spec.?publishConnectionDetailsTo.hasValue()
        reason: *undeletable
      - when: >-
          object.spec.?references.orValue([]).size() == 0 && object.spec.?deletionPolicy.orValue('') == 'Orphan' &&
          object.spec.?managementPolicies.orValue(['*']) == ['*'] && !has(object.metadata.namespace) &&
          !object.spec.?publishConnectionDetailsTo.hasValue()
        reason: *orphaned
  - <<: *managed
    kinds: [Release.helm.crossplane.io, Release.helm.m.crossplane.io]
    forcing: the Helm release stays, perhaps in another cluster
    leftBehind: >-
      [{'type': 'helm/release', 'id': object.metadata.?annotations[?'crossplane.io/external-name'].orValue(object.metadata.name),
        'location': object.?spec.?forProvider.?namespace.or(object.metadata.?namespace).orValue('')}]
    byHand: In the cluster of its ProviderConfig, run `helm uninstall RELEASE --namespace NAMESPACE`.
  - finalizers: [in-use.crossplane.io]
    controllers: *provider
    protects: a ProviderConfig that managed resources still use
    risk: Leaks
    forcing: any resource that still uses it can no longer be deleted
    protected: true
    usedBy:
      - family: true
        names: "[user.?spec.?providerConfigRef.?name.orValue('')]"
        when: user.spec.providerConfigRef.?kind.orValue(object.kind) == object.kind
  - finalizers: [composite.apiextensions.crossplane.io]
    controllers: &core [{name: Crossplane, workloads: [crossplane], labels: [app=crossplane]}]
    protects: nothing but the composite's own record
    risk: None
    forcing: garbage collection takes what it composed, as it would have anyway
    nothingToClean:
      - when: "!object.?spec.?publishConnectionDetailsTo.hasValue()"
        reason: Crossplane leaves what it composed to garbage collection
    setsOff: the deletion of all that it composed, external resources included
    pausedWhen: [*paused]
  - finalizers: [finalizer.apiextensions.crossplane.io]
    controllers: *core
    protects: the deletion of the claim's composite
    risk: Leaks
    forcing: the composite stays, with all its external resources
    cleanupDestroys: the composite, with all its external resources
    leftBehind: "[{'type': object.spec.resourceRef.kind, 'id': object.spec.resourceRef.name}]"
    byHand: Delete the composite with kubectl while Crossplane and its providers run.
    pausedWhen: [*paused]
  - finalizers: [usage.apiextensions.crossplane.io]
    controllers: *core
    protects: a resource that another still uses
    risk: LosesData
    forcing: the used resource can be deleted under its user, and keeps the label crossplane.io/in-use
    leftBehind: "[{'type': 'in-use label on ' + object.spec.of.kind, 'id': object.spec.of.?resourceRef.?name.orValue('')}]"
    byHand: If no other Usage names the resource, take the label crossplane.io/in-use off it.
  - finalizers: ["kubernetes.crossplane.io/referred-by-object-*"]
    controllers: [{name: Crossplane's Kubernetes provider, workloads: ["*provider-kubernetes*"]}]
    protects: an object that one of the provider's Objects refers to
    risk: Leaks
    forcing: that Object can no longer resolve its reference
    usedBy:
      - &referrer
        group: kubernetes.crossplane.io
        kind: Object
        namespace: "''"
        when: "'kubernetes.crossplane.io/referred-by-object-' + user.metadata.uid in object.metadata.finalizers"
      - {<<: *referrer, group: kubernetes.m.crossplane.io}

secrets:
  - group: kubernetes.crossplane.io
    kind: Object
    paths: &manifest [spec.forProvider.manifest.data, spec.forProvider.manifest.stringData, status.atProvider.manifest]
  - {group: kubernetes.m.crossplane.io, kind: Object, paths: *manifest}
  - {group: helm.crossplane.io, kind: Release, paths: &values [spec.forProvider.values, spec.forProvider.set.value]}
  - {group: helm.m.crossplane.io, kind: Release, paths: *values}

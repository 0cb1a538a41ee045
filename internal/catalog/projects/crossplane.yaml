entries:
  - finalizers: [finalizer.managedresource.crossplane.io]
    controllers: &crossplane
      - name: the Crossplane provider
        labels: [pkg.crossplane.io/provider]
        workloads: ["provider-*", "*-provider-*"]
        perGroup: true
    protects: the external resource
    risk: Leaks
    forcing: the external resource stays
    cleanupDestroys: the external resource and its data, unless its policies keep it
  - finalizers: [in-use.crossplane.io]
    controllers: *crossplane
    protects: a ProviderConfig that managed resources still use
    risk: Leaks
    forcing: any resource that still uses it can no longer be deleted
    usedBy:
      - family: true
        names: "[user.?spec.?providerConfigRef.?name.orValue('')]"
        when: user.spec.providerConfigRef.?kind.orValue(object.kind) == object.kind

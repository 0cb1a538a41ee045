entries:
  - finalizers: [operators.coreos.com/csv-cleanup]
    controllers: [{name: the Operator Lifecycle Manager, workloads: [olm-operator], labels: [app=olm-operator]}]
    protects: the removal of an operator's cluster-wide rights and webhooks
    risk: Leaks
    forcing: its ClusterRoles, their bindings and its webhook configurations stay, and a webhook with no operator can block writes
    leftBehind: >-
      [{'type': 'objects labelled', 'id': 'olm.owner=' + object.metadata.name + ',olm.owner.namespace=' + object.metadata.namespace}]
    byHand: >-
      Run `kubectl get clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations -l LABELS`, and
      delete what it lists.

entries:
  - finalizers: [serviceoperator.azure.com/finalizer]
    controllers:
      - name: the Azure Service Operator
        workloads: [azureserviceoperator-controller-manager]
        images: [azureserviceoperator, azure-service-operator]
    protects: the deletion of the Azure resource
    risk: Leaks
    forcing: the resource stays in Azure
    cleanupDestroys: the Azure resource and its data, unless its reconcile policy detaches it
    leftBehind: "[{'type': object.kind, 'id': object.metadata.?annotations[?'serviceoperator.azure.com/resource-id'].or(object.?status.?id).orValue('')}]"
    byHand: Look at it with `az resource show --ids ID`, and delete it with `az resource delete --ids ID`.
    # Where neither annotation is set, the operator's own default decides.
    nothingToClean:
      - when: object.metadata.?annotations[?'serviceoperator.azure.com/reconcile-policy'].orValue('') in ['skip', 'detach-on-delete']
        reason: its reconcile policy detaches the resource, which is kept on purpose
      - when: >-
          !object.metadata.?annotations[?'serviceoperator.azure.com/reconcile-policy'].hasValue() &&
          namespaceObject.metadata.?annotations[?'serviceoperator.azure.com/reconcile-policy'].orValue('') in ['skip', 'detach-on-delete']
        reason: its namespace's reconcile policy detaches the resource, which is kept on purpose

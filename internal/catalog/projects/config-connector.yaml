entries:
  - finalizers: [cnrm.cloud.google.com/finalizer]
    controllers: [{name: Config Connector, workloads: ["cnrm-controller-manager*"]}]
    protects: the deletion of the Google Cloud resource
    risk: Leaks
    forcing: the resource stays in Google Cloud
    cleanupDestroys: the Google Cloud resource and its data, unless its deletion policy abandons it
    leftBehind: >-
      [{'type': object.kind,
        'id': object.?status.?externalRef.or(object.?status.?selfLink).or(object.?spec.?resourceID).orValue(object.metadata.name),
        'location': object.metadata.?annotations[?'cnrm.cloud.google.com/project-id'].or(object.?spec.?projectRef.?external).orValue('')}]
    byHand: Find it in the project with `gcloud asset search-all-resources`, and delete it with its service's own command.
    nothingToClean:
      - when: object.metadata.?annotations[?'cnrm.cloud.google.com/deletion-policy'].orValue('') == 'abandon'
        reason: its deletion policy abandons the resource, which is kept on purpose
    pausedWhen:
      - &paused
        group: core.cnrm.cloud.google.com
        kind: ConfigConnectorContext
        name: configconnectorcontext.core.cnrm.cloud.google.com
        when: object.?spec.?actuationMode.orValue('') == 'Paused'
        reason: has the actuation mode Paused
      - {<<: *paused, kind: ConfigConnector, name: configconnector.core.cnrm.cloud.google.com}
    goesLast: true
  - finalizers: [cnrm.cloud.google.com/deletion-defender]
    controllers: [{name: Config Connector's deletion defender, workloads: [cnrm-deletiondefender]}]
    protects: Google Cloud resources from an uninstall of Config Connector
    risk: LosesData
    forcing: Config Connector, which waits for it, goes on to delete the resource
    protected: true

entries:
  - finalizers: [cnrm.cloud.google.com/finalizer]
    controllers: [{name: Config Connector, workloads: ["cnrm-controller-manager*"]}]
    protects: the deletion of the Google Cloud resource
    risk: Leaks
    forcing: the resource stays in Google Cloud
    cleanupDestroys: the Google Cloud resource and its data, unless its deletion policy abandons it
  - finalizers: [cnrm.cloud.google.com/deletion-defender]
    controllers: [{name: Config Connector's deletion defender, workloads: [cnrm-deletiondefender]}]
    protects: Google Cloud resources from an uninstall of Config Connector
    risk: LosesData
    forcing: Config Connector, which waits for it, goes on to delete the resource
    protected: true

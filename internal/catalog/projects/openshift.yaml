entries:
  - finalizers: [machine.machine.openshift.io]
    controllers: [{name: the OpenShift machine API, workloads: [machine-api-controllers]}]
    protects: the deletion of the cloud instance
    risk: Leaks
    forcing: the instance keeps running
    cleanupDestroys: the server, with its disks

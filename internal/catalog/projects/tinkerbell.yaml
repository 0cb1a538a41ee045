entries:
  - finalizers: [tinkerbellmachine.infrastructure.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io/tinkerbellmachine]
    controllers: [{name: the Tinkerbell provider, workloads: [capt-controller-manager], labels: [cluster.x-k8s.io/provider=infrastructure-tinkerbell]}]
    protects: the powering off and release of the Hardware
    risk: Leaks
    forcing: the server stays powered on, and its Hardware stays claimed
    cleanupDestroys: what runs on the server, by powering it off
    handler: tinkerbell
    needs:
      - {group: tinkerbell.org, kind: Hardware, name: spec.hardwareName, namespace: status.targetNamespace}

secrets:
  - group: tinkerbell.org
    kind: Hardware
    paths: [spec.userData, spec.vendorData, spec.metadata.instance.userdata, spec.metadata.instance.crypted_root_password]
  - {group: tinkerbell.org, kind: Template, paths: [spec.data]}
  - {group: tinkerbell.org, kind: Workflow, paths: [status.tasks.environment, status.tasks.actions.environment]}
  - {group: infrastructure.cluster.x-k8s.io, kind: TinkerbellMachine, paths: [spec.templateOverride]}

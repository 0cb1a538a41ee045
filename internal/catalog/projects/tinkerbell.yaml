entries:
  - finalizers: [tinkerbellmachine.infrastructure.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io/tinkerbellmachine]
    controllers: [{name: the Tinkerbell provider, workloads: [capt-controller-manager], labels: [cluster.x-k8s.io/provider=infrastructure-tinkerbell]}]
    protects: the powering off and release of the Hardware
    risk: Leaks
    forcing: the server stays powered on, and its Hardware stays claimed
    cleanupDestroys: what runs on the server, by powering it off
    # Hardware is labelled before the machine names it, so no name proves nothing.
    leftBehind: >-
      cel.bind(bound, object.?spec.?providerID.orValue('').replace('tinkerbell://', '').split('/'),
      cel.bind(name, object.kind == 'Hardware' ? object.metadata.name : object.?spec.?hardwareName.or(bound[?1]).orValue(''),
      cel.bind(place, object.?status.?targetNamespace.orValue(size(bound) > 1 ? bound[0] : object.metadata.namespace),
        name == '' ? [] : [{'type': 'tinkerbell/hardware-claim', 'id': place + '/' + name}])))
    byHand: >-
      Find the Hardware by its name, or by its label v1alpha1.tinkerbell.org/ownerName. If that label still names this machine,
      power the server off, delete the Template and the Workflow of the machine's name, and take off the Hardware its two owner
      labels, the annotation v1alpha1.tinkerbell.org/provisioned and the provider's finalizer.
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

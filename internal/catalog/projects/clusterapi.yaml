entries:
  - finalizers: [cluster.cluster.x-k8s.io]
    controllers: &capi [{name: the Cluster API controller, servesIn: [--namespace], workloads: [capi-controller-manager], labels: [cluster.x-k8s.io/provider=cluster-api]}]
    protects: the teardown of workers, control plane and infrastructure, in that order
    risk: Leaks
    forcing: its Machines can no longer be deleted, so their servers keep running
    cleanupDestroys: the workload cluster, with its servers
    leftBehind: >-
      [object.?spec.?controlPlaneRef, object.?spec.?infrastructureRef].map(ref, ref.?name.orValue('') != '',
        {'type': 'kubernetes/' + ref.?kind.orValue(''), 'id': object.metadata.namespace + '/' + ref.?name.value()})
    byHand: >-
      Its Machines and its providers' objects have the label cluster.x-k8s.io/cluster-name, and each names what it stands for.
      Delete them, and finish each with `lastrites resolve`.
    handler: clusterapi
    waitsFor:
      - {group: cluster.x-k8s.io, kind: MachineDeployment, label: cluster.x-k8s.io/cluster-name}
      - {group: cluster.x-k8s.io, kind: MachineSet, label: cluster.x-k8s.io/cluster-name}
      - {group: cluster.x-k8s.io, kind: MachinePool, label: cluster.x-k8s.io/cluster-name}
      - {group: cluster.x-k8s.io, kind: Machine, label: cluster.x-k8s.io/cluster-name}
      - reference: spec.controlPlaneRef
      - reference: spec.infrastructureRef
  - finalizers: [cluster.x-k8s.io/machinedeployment]
    controllers: *capi
    protects: the deletion of its MachineSets
    risk: Leaks
    forcing: it goes before its Machines do
    cleanupDestroys: its servers, with their local disks
    handler: clusterapi
    waitsFor:
      - {group: cluster.x-k8s.io, kind: MachineSet}
    needs: &cluster [{group: cluster.x-k8s.io, kind: Cluster, name: spec.clusterName}]
  - finalizers: [cluster.x-k8s.io/machineset]
    controllers: *capi
    protects: the deletion of its Machines
    risk: Leaks
    forcing: it goes before its Machines do
    cleanupDestroys: its servers, with their local disks
    handler: clusterapi
    waitsFor:
      - {group: cluster.x-k8s.io, kind: Machine}
    needs: *cluster
  - finalizers: [machinedeployment.topology.cluster.x-k8s.io]
    controllers: *capi
    protects: the deletion of its MachineHealthCheck, and of its templates once nothing uses them
    risk: Leaks
    forcing: its MachineHealthCheck and its templates stay until the Cluster goes
    leftBehind: &templates >-
      cel.bind(machine, object.?spec.?template.?spec,
        [machine.?infrastructureRef, machine.?bootstrap.?configRef].map(ref, ref.?name.orValue('') != '',
          {'type': 'kubernetes/' + ref.?kind.orValue(''), 'id': object.metadata.namespace + '/' + ref.?name.value()}))
    byHand: Delete the MachineHealthCheck of its name, and each template that no MachineDeployment or MachineSet names any more.
    handler: clusterapi
    needs: *cluster
  - finalizers: [machineset.topology.cluster.x-k8s.io]
    controllers: *capi
    protects: the deletion of its templates once nothing uses them
    risk: Leaks
    forcing: its templates stay until the Cluster goes
    leftBehind: *templates
    byHand: Delete each template that no MachineDeployment or MachineSet names any more.
    handler: clusterapi
    needs: *cluster
  - finalizers: [addons.cluster.x-k8s.io]
    controllers: *capi
    protects: the removal of the set from each Cluster's ClusterResourceSetBinding
    risk: Leaks
    forcing: a binding may still list it, so that a new set of its name counts as applied
    handler: clusterapi
  - finalizers: [machinepool.cluster.x-k8s.io]
    controllers: *capi
    protects: the deletion of the pool's servers and Nodes
    risk: Leaks
    forcing: the pool's servers may keep running
    cleanupDestroys: its servers, with their local disks
    leftBehind: "object.?spec.?providerIDList.orValue([]).map(id, {'type': 'clusterapi/server', 'id': id})"
    byHand: Delete the pool at its provider, or it replaces each server that you delete. Then delete their Nodes in the workload cluster.
    handler: clusterapi
    waitsFor:
      - {group: cluster.x-k8s.io, kind: Machine}
      - reference: spec.template.spec.infrastructureRef
      - reference: spec.template.spec.bootstrap.configRef
    needs: *cluster
  - finalizers: [kubeadm.controlplane.cluster.x-k8s.io]
    controllers: [{name: the kubeadm control plane provider, workloads: [capi-kubeadm-control-plane-controller-manager], labels: [cluster.x-k8s.io/provider=control-plane-kubeadm]}]
    protects: the teardown of the control plane's Machines
    risk: Leaks
    forcing: it goes before its Machines do
    cleanupDestroys: the control plane's servers, and etcd's data on them
    handler: clusterapi
    waitsFor:
      - {group: cluster.x-k8s.io, kind: Machine}
  - finalizers: [machine.cluster.x-k8s.io]
    controllers: *capi
    protects: the draining of the Node and the deletion of its server
    risk: Leaks
    forcing: the Node is not drained, and its server may keep running
    cleanupDestroys: the server, with its disks
    leftBehind: >-
      [{'type': 'clusterapi/server', 'id': object.?spec.?providerID.orValue(''), 'name': object.?status.?nodeRef.?name.orValue('')}]
    byHand: >-
      Drain and delete the Node in the workload cluster. If the Machine's infrastructure object is still there, finish it with
      `lastrites resolve`. Otherwise look the server up at its provider by its ID.
    handler: clusterapi
    waitsFor:
      - reference: spec.infrastructureRef
      - reference: spec.bootstrap.configRef
    needs: *cluster
  - finalizers: [cluster.cluster.k8s.io]
    controllers: &capi2019 [{name: the Cluster API v1alpha1 controllers, workloads: [clusterapi-controllers, "*cluster-api-controller-manager", "*provider-controller-manager"], images: ["*cluster-api-controller"]}]
    protects: the deletion of what its provider made for the whole cluster
    risk: Leaks
    forcing: its network, load balancer and security groups may stay in the cloud
    cleanupDestroys: what its provider made for the whole cluster
    # Other providers delete a whole network. OpenStack's deleted nothing at first, and later the
    # load balancer that the spec asks for and the security groups that the status records.
    nothingToClean:
      - when: >-
          cel.bind(spec, object.?spec.?providerSpec.?value, cel.bind(status, object.?status.?providerStatus,
            spec.?kind.orValue('') in ['OpenstackProviderSpec', 'OpenstackClusterProviderSpec'] &&
            !spec.?managedAPIServerLoadBalancer.orValue(false) &&
            !status.?controlPlaneSecurityGroup.hasValue() && !status.?globalSecurityGroup.hasValue()))
        reason: the OpenStack provider of 2019 deletes nothing for a Cluster with no load balancer or security group of its own
      # At first the field was called providerConfig.
      - when: >-
          [object.?spec.?providerSpec, object.?spec.?providerConfig, object.?status.?providerStatus].all(given, given.orValue({}).size() == 0)
        reason: it gives no provider anything to make, and none has recorded anything
    leftBehind: >-
      cel.bind(status, object.?status.?providerStatus,
        [{'type': 'openstack/load-balancer', 'id': status.?network.?apiServerLoadBalancer.?id.orValue('')}] +
        [status.?controlPlaneSecurityGroup, status.?globalSecurityGroup].map(group,
          {'type': 'openstack/security-group', 'id': group.?id.orValue(''), 'name': group.?name.orValue('')}))
    byHand: >-
      On OpenStack, run `openstack loadbalancer delete --cascade` and `openstack security group delete`. Elsewhere, look in the
      cloud for what is named or tagged after the Cluster.
    waitsFor:
      - {group: cluster.k8s.io, kind: Machine, label: cluster.k8s.io/cluster-name}
  - finalizers: [machine.cluster.k8s.io]
    controllers: *capi2019
    protects: the deletion of the server
    risk: Leaks
    forcing: the server and its ports stay in the cloud
    cleanupDestroys: the server, with its disks
    leftBehind: >-
      [{'type': 'openstack/server', 'id': object.metadata.?annotations[?'openstack-resourceId'].orValue(''), 'name': object.metadata.name}]
    byHand: Find the server by its ID, or else by the Machine's name. Delete it, and the ports and trunks that are named after it.
    handler: openstack
    needs:
      - {kind: Secret, from: spec.providerSpec.value.cloudsSecret, name: name, namespace: namespace, credential: true}

secrets:
  - group: bootstrap.cluster.x-k8s.io
    kind: KubeadmConfig
    paths: [spec.files.content, spec.users.passwd, spec.initConfiguration.bootstrapTokens, spec.joinConfiguration.discovery, status.bootstrapData]
  - group: bootstrap.cluster.x-k8s.io
    kind: KubeadmConfigTemplate
    paths: [spec.template.spec.files.content, spec.template.spec.users.passwd, spec.template.spec.joinConfiguration.discovery]
  - group: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    paths:
      - spec.kubeadmConfigSpec.files.content
      - spec.kubeadmConfigSpec.users.passwd
      - spec.kubeadmConfigSpec.initConfiguration.bootstrapTokens
      - spec.kubeadmConfigSpec.joinConfiguration.discovery

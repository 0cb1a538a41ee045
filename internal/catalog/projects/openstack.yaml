entries:
  - finalizers: [openstackserver.infrastructure.cluster.x-k8s.io, openstackmachine.infrastructure.cluster.x-k8s.io/ip-claim]
    controllers: &capo [{name: the OpenStack provider, workloads: [capo-controller-manager], labels: [cluster.x-k8s.io/provider=infrastructure-openstack]}]
    protects: the deletion of the server and its ports
    risk: Leaks
    forcing: the server, its ports and its volumes stay in OpenStack
    cleanupDestroys: the server, with its disks
    # Without an ID the provider looks for the server by its name, so none proves nothing.
    leftBehind: &server >-
      cel.bind(id, object.?status.?instanceID.or(object.?spec.?providerID).or(object.?spec.?instanceID).orValue(''),
        [{'type': 'openstack/server', 'id': id.substring(id.lastIndexOf('/') + 1), 'name': object.metadata.name}] +
        object.?status.?resources.?ports.orValue([]).map(port, {'type': 'openstack/port', 'id': port.id}))
    byHand: &serverByHand >-
      Find the server by its ID, or else by the object's name, and run `openstack server delete`. Then delete the trunks, ports
      and volumes whose names start with that name. Another namespace may have a machine of the same name.
    handler: openstack
    needs: &openstack
      - {kind: Secret, from: spec.identityRef, name: name, when: {type: ["", Secret]}, credential: true}
      - group: infrastructure.cluster.x-k8s.io
        kind: OpenStackClusterIdentity
        from: spec.identityRef
        name: name
        when: {type: [ClusterIdentity]}
        credential: true
        needs: [{kind: Secret, from: spec.secretRef, name: name, namespace: namespace, credential: true}]
      - {group: cluster.x-k8s.io, kind: Cluster, label: cluster.x-k8s.io/cluster-name}
  - finalizers: [openstackmachine.infrastructure.cluster.x-k8s.io]
    controllers: *capo
    protects: the deletion of the server and its load balancer membership
    risk: Leaks
    forcing: the server, its ports and its floating IP may stay in OpenStack
    cleanupDestroys: the server, with its disks
    leftBehind: *server
    byHand: *serverByHand
    handler: openstack
    waitsFor:
      - {group: infrastructure.cluster.x-k8s.io, kind: OpenStackServer}
    needs: *openstack
    inheritsCredentials: true
  - finalizers: [openstackcluster.infrastructure.cluster.x-k8s.io]
    controllers: *capo
    protects: the deletion of the cluster's load balancer and network
    risk: Leaks
    forcing: the load balancer, router, network and security groups stay in OpenStack
    cleanupDestroys: the cluster's load balancer and network
    # The status also records a network and a router that the user brought, which the provider keeps.
    leftBehind: >-
      cel.bind(status, object.?status.orValue({}), cel.bind(managed, size(object.?spec.?managedSubnets.orValue([])) > 0,
        ([['server', 'bastion'], ['load-balancer', 'apiServerManagedLoadBalancer'], ['load-balancer', 'apiServerLoadBalancer']] +
          (managed && !object.?spec.?router.hasValue() ? [['router', 'router']] : []) +
          (managed ? [['network', 'network']] : []) +
          ['controlPlane', 'worker', 'bastion'].map(role, ['security-group', role + 'SecurityGroup'])
        ).map(pair, pair[1] in status, cel.bind(recorded, status[pair[1]],
          {'type': 'openstack/' + pair[0], 'id': recorded.?id.orValue(''), 'name': recorded.?name.orValue('')}))))
    byHand: >-
      Delete them in this order with the `openstack` command, the load balancer with --cascade. Release the floating IPs whose
      description is "Created by cluster-api-provider-openstack cluster NAMESPACE-CLUSTER".
    handler: openstack
    waitsFor:
      - {group: infrastructure.cluster.x-k8s.io, kind: OpenStackServer}
    needs: *openstack
  - finalizers: ["openstack.k-orc.cloud/*"]
    controllers: [{name: the OpenStack Resource Controller, workloads: [orc-controller-manager], images: [openstack-resource-controller]}]
    protects: an OpenStack resource, or an object that one depends on
    risk: Leaks
    forcing: the resource stays in OpenStack
    cleanupDestroys: the OpenStack resource, if the controller manages it
    leftBehind: >-
      object.?spec.?managementPolicy.orValue('managed') == 'managed' && object.?spec.?managedOptions.?onDelete.orValue('delete') == 'delete' ?
        [{'type': 'openstack/' + object.kind, 'id': object.?status.?id.orValue('')}] : []
    byHand: Delete it by its ID with the `openstack` command.

entries:
  - finalizers: [openstackserver.infrastructure.cluster.x-k8s.io, openstackmachine.infrastructure.cluster.x-k8s.io/ip-claim]
    controllers: &capo [{name: the OpenStack provider, workloads: [capo-controller-manager], labels: [cluster.x-k8s.io/provider=infrastructure-openstack]}]
    protects: the deletion of the server and its ports
    risk: Leaks
    forcing: the server, its ports and its volumes stay in OpenStack
    cleanupDestroys: the server, with its disks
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

samples:
  - name: a server names itself and its ports
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: OpenStackServer
      metadata: {name: x, namespace: a, finalizers: [openstackserver.infrastructure.cluster.x-k8s.io]}
      status: {instanceID: 7f3a, resources: {ports: [{id: p1}]}}
    leftBehind:
      - {type: openstack/server, id: 7f3a, name: x}
      - {type: openstack/port, id: p1}
  - name: a machine names its server in its provider ID
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: OpenStackMachine
      metadata: {name: x, namespace: a, finalizers: [openstackmachine.infrastructure.cluster.x-k8s.io]}
      spec: {providerID: "openstack://east/7f3a"}
    leftBehind:
      - {type: openstack/server, id: 7f3a, name: x}
  - name: with no ID there may be a server all the same
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: OpenStackMachine
      metadata: {name: x, namespace: a, finalizers: [openstackmachine.infrastructure.cluster.x-k8s.io]}
      spec: {}
  - name: a cluster names what the provider made
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: OpenStackCluster
      metadata: {name: x, namespace: a, finalizers: [openstackcluster.infrastructure.cluster.x-k8s.io]}
      spec: {managedSubnets: [{cidr: 10.6.0.0/24}]}
      status:
        network: {id: n1, name: net}
        router: {id: r1}
        apiServerManagedLoadBalancer: {id: b1}
        workerSecurityGroup: {id: g1}
    leftBehind:
      - {type: openstack/load-balancer, id: b1}
      - {type: openstack/router, id: r1}
      - {type: openstack/network, id: n1, name: net}
      - {type: openstack/security-group, id: g1}
  - name: a router that the user brought is not among them
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: OpenStackCluster
      metadata: {name: x, namespace: a, finalizers: [openstackcluster.infrastructure.cluster.x-k8s.io]}
      spec: {managedSubnets: [{cidr: 10.6.0.0/24}], router: {id: r1}}
      status: {network: {id: n1}, router: {id: r1}}
    leftBehind:
      - {type: openstack/network, id: n1}
  - name: nor is such a network
    object:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: OpenStackCluster
      metadata: {name: x, namespace: a, finalizers: [openstackcluster.infrastructure.cluster.x-k8s.io]}
      spec: {network: {id: n1}}
      status:
        network: {id: n1, name: net}
        router: {id: r1}
        apiServerLoadBalancer: {id: b1}
        workerSecurityGroup: {id: g1}
    leftBehind:
      - {type: openstack/load-balancer, id: b1}
      - {type: openstack/security-group, id: g1}
  - name: the Resource Controller records an ID
    object:
      apiVersion: openstack.k-orc.cloud/v1alpha1
      kind: Image
      metadata: {name: x, namespace: a, finalizers: [openstack.k-orc.cloud/image]}
      status: {id: i1}
    leftBehind:
      - {type: openstack/Image, id: i1}
  - name: what it only imported is not its to delete
    object:
      apiVersion: openstack.k-orc.cloud/v1alpha1
      kind: Image
      metadata: {name: x, namespace: a, finalizers: [openstack.k-orc.cloud/image]}
      spec: {managementPolicy: unmanaged}
      status: {id: i1}

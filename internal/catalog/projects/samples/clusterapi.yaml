samples:
  - name: a Cluster names its providers' objects
    object:
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.x-k8s.io]}
      spec:
        controlPlaneRef: {kind: KubeadmControlPlane, name: cp}
        infrastructureRef: {kind: OpenStackCluster, name: x}
    leftBehind:
      - {type: kubernetes/KubeadmControlPlane, id: a/cp}
      - {type: kubernetes/OpenStackCluster, id: a/x}
  - name: a Machine names its server and its Node
    object:
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata: {name: x, namespace: a, finalizers: [machine.cluster.x-k8s.io]}
      spec: {providerID: "openstack:///7f3a"}
      status: {nodeRef: {name: worker-1}}
    leftBehind:
      - {type: clusterapi/server, id: "openstack:///7f3a", name: worker-1}
  - name: a Machine with no provider ID may have a server all the same
    object:
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata: {name: x, namespace: a, finalizers: [machine.cluster.x-k8s.io]}
      spec: {}
  - name: a MachinePool names its servers
    object:
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachinePool
      metadata: {name: x, namespace: a, finalizers: [machinepool.cluster.x-k8s.io]}
      spec: {providerIDList: ["aws:///a/i-01", "aws:///a/i-02"]}
    leftBehind:
      - {type: clusterapi/server, id: "aws:///a/i-01"}
      - {type: clusterapi/server, id: "aws:///a/i-02"}
  - name: a topology's MachineDeployment names its templates
    object:
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      metadata: {name: x, namespace: a, finalizers: [machinedeployment.topology.cluster.x-k8s.io]}
      spec:
        template:
          spec:
            infrastructureRef: {kind: OpenStackMachineTemplate, name: small}
            bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: join}}
    leftBehind:
      - {type: kubernetes/OpenStackMachineTemplate, id: a/small}
      - {type: kubernetes/KubeadmConfigTemplate, id: a/join}
  - name: a topology's MachineSet need not have a bootstrap template
    object:
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineSet
      metadata: {name: x, namespace: a, finalizers: [machineset.topology.cluster.x-k8s.io]}
      spec:
        template:
          spec:
            infrastructureRef: {kind: OpenStackMachineTemplate, name: small}
            bootstrap: {dataSecretName: join}
    leftBehind:
      - {type: kubernetes/OpenStackMachineTemplate, id: a/small}
  - name: an OpenStack Cluster of 2019 keeps its network
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      spec: {providerSpec: {value: {kind: OpenstackProviderSpec}}}
      status: {providerStatus: {network: {id: n1}}}
    nothingToClean: true
  - name: one with security groups names them
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      spec: {providerSpec: {value: {kind: OpenstackProviderSpec}}}
      status: {providerStatus: {globalSecurityGroup: {id: g1, name: all}}}
    leftBehind:
      - {type: openstack/security-group, id: g1, name: all}
  - name: one with a load balancer names it
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      spec: {providerSpec: {value: {kind: OpenstackProviderSpec, managedAPIServerLoadBalancer: true}}}
      status: {providerStatus: {network: {apiServerLoadBalancer: {id: b1}}}}
    leftBehind:
      - {type: openstack/load-balancer, id: b1}
  - name: another provider of 2019 may delete a network
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      spec: {providerSpec: {value: {kind: AWSClusterProviderSpec}}}
  - name: so may one that the Cluster does not name
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      status: {providerStatus: {network: {id: vpc-1}}}
  - name: with no provider, only its Machines had anything
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      spec: {providerSpec: {}}
    nothingToClean: true
  - name: a Machine of 2019 names its server
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Machine
      metadata: {name: x, namespace: a, finalizers: [machine.cluster.k8s.io], annotations: {openstack-resourceId: 7f3a}}
      spec: {providerSpec: {value: {kind: OpenstackProviderSpec}}}
    leftBehind:
      - {type: openstack/server, id: 7f3a, name: x}
  - name: an earlier Cluster names its provider in another field
    object:
      apiVersion: cluster.k8s.io/v1alpha1
      kind: Cluster
      metadata: {name: x, namespace: a, finalizers: [cluster.cluster.k8s.io]}
      spec: {providerConfig: {value: {kind: AWSClusterProviderConfig}}}

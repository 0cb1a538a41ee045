entries:
  - finalizers: [cluster.cluster.x-k8s.io]
    controllers: &capi [{name: the Cluster API controller, workloads: [capi-controller-manager], labels: [cluster.x-k8s.io/provider=cluster-api]}]
    protects: the teardown of workers, control plane and infrastructure, in that order
    risk: Leaks
    forcing: its Machines can no longer be deleted, so their servers keep running
    cleanupDestroys: the workload cluster, with its servers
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
  - finalizers: [machinepool.cluster.x-k8s.io]
    controllers: *capi
    protects: the deletion of the pool's servers and Nodes
    risk: Leaks
    forcing: the pool's servers may keep running
    cleanupDestroys: its servers, with their local disks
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
    handler: clusterapi
    waitsFor:
      - reference: spec.infrastructureRef
      - reference: spec.bootstrap.configRef
    needs: *cluster
  - finalizers: [cluster.cluster.k8s.io]
    controllers: &capi2019 [{name: the Cluster API v1alpha1 controllers, workloads: [clusterapi-controllers, "*cluster-api-controller-manager", "*provider-controller-manager"], images: ["*cluster-api-controller"]}]
    protects: the deletion of its Machines
    risk: Leaks
    forcing: it goes before its Machines do
    cleanupDestroys: its servers, with their local disks
    waitsFor:
      - {group: cluster.k8s.io, kind: Machine, label: cluster.k8s.io/cluster-name}
  - finalizers: [machine.cluster.k8s.io]
    controllers: *capi2019
    protects: the deletion of the server
    risk: Leaks
    forcing: the server and its ports stay in the cloud
    cleanupDestroys: the server, with its disks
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

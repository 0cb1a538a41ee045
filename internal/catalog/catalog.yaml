# docs/catalog.md describes the fields. The risk ratings are model-labelled.
secrets:
  - group: tinkerbell.org
    kind: Hardware
    paths: [spec.userData, spec.vendorData, spec.metadata.instance.userdata, spec.metadata.instance.crypted_root_password]
  - {group: tinkerbell.org, kind: Template, paths: [spec.data]}
  - {group: tinkerbell.org, kind: Workflow, paths: [status.tasks.environment, status.tasks.actions.environment]}
  - {group: infrastructure.cluster.x-k8s.io, kind: TinkerbellMachine, paths: [spec.templateOverride]}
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
  - {group: tf.galleybytes.com, kind: Terraform, paths: &terraformSecrets [spec.env.value, spec.taskOptions.env.value, status.outputs]}
  - {group: tf.isaaguilar.com, kind: Terraform, paths: *terraformSecrets}

entries:
  - finalizers: [lastrites.dev/credential-guard]
    controllers: [{name: lastrites, workloads: ["lastrites*"], labels: [app.kubernetes.io/name=lastrites]}]
    protects: credentials or state that another object's cleanup will need
    risk: LosesData
    forcing: that cleanup can no longer log in, or has lost its state
    protected: true

  # Kubernetes
  - finalizers: [kubernetes]
    controllers: &kubernetes [{name: kube-controller-manager, runs: ControlPlane}]
    protects: the emptying of the namespace
    risk: Leaks
    forcing: what is inside is stranded in storage, where it cannot be edited
    protected: true
  - finalizers: [customresourcecleanup.apiextensions.k8s.io]
    controllers: [{name: kube-apiserver, runs: ControlPlane}]
    protects: the deletion of the CRD's objects
    risk: Leaks
    forcing: its objects are stranded in storage, and come back with the CRD
    protected: true
  - finalizers: [foregroundDeletion]
    controllers: &collector [{name: the garbage collector, runs: ControlPlane}]
    protects: the order in which dependents and their owner go
    risk: None
    forcing: the owner goes before its dependents
    protected: true
  - finalizers: [orphan]
    controllers: *collector
    protects: dependents that are meant to outlive their owner
    risk: LosesData
    forcing: the dependents that were meant to survive are deleted
    protected: true
  - finalizers: [kubernetes.io/pvc-protection]
    controllers: *kubernetes
    protects: a claim that a Pod uses
    risk: LosesData
    forcing: the volume can be reclaimed while a Pod writes to it
    protected: true
    usedBy:
      # A scheduled Pod holds its claims even after it has finished, and its ephemeral ones until it is shut down.
      - of: PersistentVolumeClaim
        kind: Pod
        names: >-
          user.spec.?nodeName.orValue('') == '' ? [] :
          user.spec.?volumes.orValue([]).map(v, has(v.persistentVolumeClaim), v.persistentVolumeClaim.claimName) +
          user.spec.?volumes.orValue([]).map(v, has(v.ephemeral) && user.metadata.?deletionGracePeriodSeconds.orValue(1) > 0,
            user.metadata.name + '-' + v.name)
  - finalizers: [kubernetes.io/pv-protection]
    controllers: *kubernetes
    protects: a volume that is bound to a claim
    risk: LosesData
    forcing: the claim loses its volume, and the disk may leak
    protected: true
    # A disk is neither detached nor deleted while its volume is bound.
    usedBy: &boundClaim
      - of: PersistentVolume
        kind: PersistentVolumeClaim
        namespace: object.spec.?claimRef.?namespace.orValue('')
        names: "[user.spec.?volumeName.orValue('')]"
        when: object.?status.?phase.orValue('') == 'Bound' && object.spec.?claimRef.?uid.orValue('') == user.metadata.uid
  - finalizers: [kubernetes.io/pv-controller]
    controllers: *kubernetes
    protects: the deletion of an in-tree volume's disk
    risk: Leaks
    forcing: the disk stays, whatever the reclaim policy says
    cleanupDestroys: the disk and its data, if the reclaim policy is Delete
    usedBy: *boundClaim
  - finalizers: [kubernetes.io/vac-protection]
    controllers: *kubernetes
    protects: a VolumeAttributesClass that claims or volumes use
    risk: Leaks
    forcing: those claims and volumes name a class that is gone
    protected: true
    usedBy:
      - kind: PersistentVolumeClaim
        names: >-
          [user.spec.?volumeAttributesClassName.orValue(''), user.?status.?currentVolumeAttributesClassName.orValue(''),
           user.?status.?modifyVolumeStatus.?targetVolumeAttributesClassName.orValue('')]
      - kind: PersistentVolume
        names: "[user.spec.?volumeAttributesClassName.orValue('')]"
  - finalizers: [resource.kubernetes.io/delete-protection]
    controllers: *kubernetes
    protects: devices that are allocated to Pods
    risk: LosesData
    forcing: the devices can be given to another Pod while this one uses them
    protected: true
    usedBy:
      - of: ResourceClaim
        kind: Pod
        names: >-
          (user.spec.?resourceClaims.orValue([]) + user.?status.?resourceClaimStatuses.orValue([]) +
           [user.?status.?extendedResourceClaimStatus.orValue({})]).map(claim, claim.?resourceClaimName.orValue(''))
        when: >-
          object.?status.?reservedFor.orValue([]).exists(consumer, consumer.uid == user.metadata.uid) &&
          !(user.?status.?phase.orValue('') in ['Succeeded', 'Failed'])
  - finalizers: [networking.k8s.io/service-cidr-finalizer]
    controllers: *kubernetes
    protects: a range from which Services have their addresses
    risk: Leaks
    forcing: those Services keep addresses that are in no range
    protected: true
  - finalizers: [scheduling.k8s.io/podgroup-protection]
    controllers: *kubernetes
    protects: a PodGroup that has Pods
    risk: Leaks
    forcing: its Pods name a group that is gone
    protected: true
    usedBy:
      - of: PodGroup
        kind: Pod
        names: "[user.spec.?schedulingGroup.?podGroupName.orValue('')]"
        when: "!(user.?status.?phase.orValue('') in ['Succeeded', 'Failed'])"
  - finalizers: [gateway-exists-finalizer.gateway.networking.k8s.io]
    controllers: [{name: the Gateway controller, runs: ControlPlane}]
    protects: a GatewayClass that Gateways use
    risk: Leaks
    forcing: those Gateways lose their controller, and what was made for them stays
    protected: true
    usedBy:
      - &gateways {of: GatewayClass, group: gateway.networking.k8s.io, kind: Gateway, names: "[user.spec.gatewayClassName]"}
  - finalizers: [batch.kubernetes.io/job-tracking]
    controllers: *kubernetes
    protects: a Job's count of finished Pods
    risk: None
    forcing: a Job that still exists may miscount, or run the work again
  - finalizers: [service.kubernetes.io/load-balancer-cleanup]
    controllers:
      - name: the cloud controller manager
        runs: ControlPlane
        workloads: ["*cloud-controller-manager"]
        images: ["*cloud-controller-manager"]
    protects: the cloud load balancer
    risk: Leaks
    forcing: the load balancer and its address stay in the cloud
    cleanupDestroys: the load balancer, whose address may not come back

  # Storage
  - finalizers: [external-provisioner.volume.kubernetes.io/finalizer]
    controllers: &provisioner [{name: the CSI provisioner, runs: Anywhere, images: ["*csi*provisioner", external-provisioner], containers: [csi-provisioner, external-provisioner]}]
    protects: the deletion of the volume's disk
    risk: Leaks
    forcing: the disk stays, whatever the reclaim policy says
    cleanupDestroys: the disk and its data, if the reclaim policy is Delete
    usedBy: *boundClaim
  - finalizers: [provisioner.storage.kubernetes.io/cloning-protection]
    controllers: *provisioner
    protects: a claim that is being cloned
    risk: LosesData
    forcing: the source can vanish before the clone is complete
    protected: true
    usedBy:
      - of: PersistentVolumeClaim
        kind: PersistentVolumeClaim
        names: &source "[user.spec.?dataSource.?name.orValue('')]"
        when: &filling user.spec.dataSource.kind == object.kind && user.?status.?phase.orValue('Pending') == 'Pending'
  - finalizers: [provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection]
    controllers: *provisioner
    protects: a snapshot from which a claim is being filled
    risk: LosesData
    forcing: the snapshot can vanish before the claim has its data
    protected: true
    usedBy:
      - &restores {of: VolumeSnapshot, kind: PersistentVolumeClaim, names: *source, when: *filling}
  - finalizers: ["external-attacher/*"]
    controllers: [{name: the CSI attacher, runs: Anywhere, images: ["*csi*attacher", external-attacher], containers: [csi-attacher, external-attacher]}]
    protects: the detaching of a disk from its node
    risk: LosesData
    forcing: the disk stays attached, and a second attachment can fail or corrupt it
    protected: true
    usedBy: *boundClaim
  - finalizers:
      - snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
      - snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection
      - groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection
      - groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection
    controllers: &snapshots [{name: the snapshot controller, runs: Anywhere, workloads: ["*snapshot-controller"], images: ["*snapshot-controller"]}]
    protects: the snapshot in the storage system
    risk: Leaks
    forcing: the snapshot stays in the storage system
    protected: true
    cleanupDestroys: the snapshot, if its deletion policy is Delete
    usedBy: [*restores]
  - finalizers:
      - snapshot.storage.kubernetes.io/pvc-as-source-protection
      - snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection
      - snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection
    controllers: *snapshots
    protects: the source of a copy in progress, or a member of a group snapshot
    risk: LosesData
    forcing: the copy or the group is left incomplete
    protected: true
    usedBy:
      - *restores
      - of: PersistentVolumeClaim
        group: snapshot.storage.k8s.io
        kind: VolumeSnapshot
        names: "[user.spec.source.?persistentVolumeClaimName.orValue('')]"
        when: user.?status.?readyToUse.orValue(false) != true
  - finalizers: ["cosi.objectstorage.k8s.io/*"]
    controllers: [{name: the object storage controller, runs: Anywhere, images: ["objectstorage-*"]}]
    protects: a bucket, or the access to it, that is still claimed
    risk: Leaks
    forcing: the bucket or its credentials stay in the storage system
    protected: true
    cleanupDestroys: the bucket and its objects, if its deletion policy is Delete
  - finalizers: [cephcluster.ceph.rook.io]
    controllers: &rook [{name: the Rook operator, workloads: [rook-ceph-operator], labels: [app=rook-ceph-operator]}]
    protects: a Ceph cluster that still has pools, file systems or volumes
    risk: LosesData
    forcing: Ceph is torn down under whatever still uses it
    protected: true
    cleanupDestroys: the Ceph cluster, and under a cleanupPolicy the data on its hosts
  - finalizers: [ceph.rook.io/disaster-protection]
    controllers: *rook
    protects: the monitors' Secret and ConfigMap
    risk: LosesData
    forcing: the keys and addresses needed to recover the Ceph cluster are lost
    protected: true
  - finalizers: [longhorn.io]
    controllers: [{name: the Longhorn manager, workloads: [longhorn-manager], labels: [app=longhorn-manager]}]
    protects: Longhorn's volumes, replicas and nodes
    risk: LosesData
    forcing: a volume can lose its data, and replica files stay on the nodes
    protected: true
    cleanupDestroys: a volume's replicas, snapshots and claim
  - finalizers: [restores.velero.io/external-resources-finalizer]
    controllers: [{name: the Velero server, workloads: [velero], labels: ["app.kubernetes.io/name=velero,name!=node-agent", deploy=velero]}]
    protects: a restore's files in object storage
    risk: Leaks
    forcing: a few small files stay in the bucket
    cleanupDestroys: the restore's logs and results

  # Databases, queues and virtual machines
  - finalizers: [cluster.kubeblocks.io/finalizer, component.kubeblocks.io/finalizer]
    controllers: [{name: KubeBlocks, workloads: [kubeblocks], images: [kubeblocks]}]
    protects: the orderly teardown of a database
    risk: LosesData
    forcing: the effect is not known, so assume that the data is lost
    protected: true
    cleanupDestroys: the database, and its volumes if its termination policy says so
  - finalizers: [percona.com/delete-pxc-pvc]
    controllers: [{name: the Percona XtraDB operator, workloads: ["*percona-xtradb-cluster-operator", "*pxc-operator"], labels: [app.kubernetes.io/name=percona-xtradb-cluster-operator, app.kubernetes.io/name=pxc-operator]}]
    protects: the requested deletion of the database's volumes
    risk: Leaks
    forcing: the claims stay, with their data
    cleanupDestroys: the database's volumes
  - finalizers: [strimzi.io/topic-operator]
    controllers: [{name: the Strimzi topic operator, workloads: ["*-entity-operator", "*topic-operator"], containers: [topic-operator]}]
    protects: the deletion of the Kafka topic
    risk: Leaks
    forcing: the topic stays in Kafka
    cleanupDestroys: the Kafka topic and its messages
  - finalizers: [foregroundDeleteVirtualMachine, kubevirt.io/foregroundDeleteVirtualMachine]
    controllers: [{name: KubeVirt, workloads: [virt-controller], labels: [kubevirt.io=virt-controller]}]
    protects: the stopping of a virtual machine before its record goes
    risk: LosesData
    forcing: a machine that still runs can be started twice on one disk
    protected: true
    cleanupDestroys: the running virtual machine

  # Cloud resources
  - finalizers: [finalizer.managedresource.crossplane.io]
    controllers: &crossplane
      - name: the Crossplane provider
        labels: [pkg.crossplane.io/provider]
        workloads: ["provider-*", "*-provider-*"]
        perGroup: true
    protects: the external resource
    risk: Leaks
    forcing: the external resource stays
    cleanupDestroys: the external resource and its data, unless its policies keep it
  - finalizers: [in-use.crossplane.io]
    controllers: *crossplane
    protects: a ProviderConfig that managed resources still use
    risk: Leaks
    forcing: any resource that still uses it can no longer be deleted
    usedBy:
      - family: true
        names: "[user.?spec.?providerConfigRef.?name.orValue('')]"
        when: user.spec.providerConfigRef.?kind.orValue(object.kind) == object.kind
  - finalizers: [karpenter.sh/termination]
    controllers: &karpenter [{name: Karpenter, runs: Anywhere, workloads: [karpenter], labels: [app.kubernetes.io/name=karpenter]}]
    protects: the draining of the node and the termination of its instance
    risk: Leaks
    forcing: the instance keeps running
    cleanupDestroys: the instance, with its Pods and local disks
    usedBy:
      # No drain ends the Pods of a DaemonSet, or static ones.
      - of: Node
        kind: Pod
        field: spec.nodeName
        when: >-
          !(user.?status.?phase.orValue('') in ['Succeeded', 'Failed']) &&
          !user.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in ['DaemonSet', 'Node'])
      - of: NodeClaim
        kind: Node
        names: "[user.?spec.?providerID.orValue('')]"
        key: object.?status.?providerID.orValue('')
        when: has(user.metadata.deletionTimestamp)
  - finalizers: [karpenter.k8s.aws/termination]
    controllers: *karpenter
    protects: an EC2NodeClass that nodes still use
    risk: Leaks
    forcing: what was made for the class stays in AWS
    usedBy:
      - group: karpenter.sh
        kind: NodeClaim
        names: "[user.?spec.?nodeClassRef.?name.orValue('')]"
        when: user.spec.nodeClassRef.?kind.orValue(object.kind) == object.kind
  - finalizers:
      - ingress.k8s.aws/resources
      - "group.ingress.k8s.aws/*"
      - service.k8s.aws/resources
      - elbv2.k8s.aws/resources
      - gateway.k8s.aws/alb
      - gateway.k8s.aws/nlb
      - aga.k8s.aws/resources
    controllers: &awslb [{name: the AWS Load Balancer Controller, workloads: ["*aws-load-balancer-controller"], labels: [app.kubernetes.io/name=aws-load-balancer-controller]}]
    protects: load balancers, targets, security groups and accelerators
    risk: Leaks
    forcing: load balancers, target groups and security groups stay in AWS
    cleanupDestroys: what AWS has for it, such as a load balancer with its address
  - finalizers: [gateway.k8s.aws/gatewayclass, gateway.k8s.aws/loadbalancerconfigurations, gateway.k8s.aws/listenerruleconfigurations]
    controllers: *awslb
    protects: configuration that a Gateway still uses
    risk: None
    forcing: a Gateway that still uses it loses its configuration
    usedBy:
      - *gateways
      - of: LoadBalancerConfiguration
        group: gateway.networking.k8s.io
        kind: Gateway
        names: "[user.spec.?infrastructure.?parametersRef.?name.orValue('')]"
        when: user.spec.infrastructure.parametersRef.kind == object.kind
      - of: LoadBalancerConfiguration
        group: gateway.networking.k8s.io
        kind: GatewayClass
        names: "[user.spec.?parametersRef.?name.orValue('')]"
        when: user.spec.parametersRef.kind == object.kind && user.spec.parametersRef.?namespace.orValue('') == object.metadata.namespace
      - of: ListenerRuleConfiguration
        group: gateway.networking.k8s.io
        kind: HTTPRoute
        when: &filtered >-
          user.spec.?rules.orValue([]).exists(rule, rule.?filters.orValue([]).exists(f,
            has(f.extensionRef) && f.extensionRef.kind == object.kind && f.extensionRef.name == object.metadata.name))
      - {of: ListenerRuleConfiguration, group: gateway.networking.k8s.io, kind: GRPCRoute, when: *filtered}
  - finalizers: [finalizers.s3.services.k8s.aws/Bucket]
    controllers: [{name: the ACK S3 controller, workloads: ["ack-s3-controller*"], images: [s3-controller]}]
    protects: the deletion of the bucket
    risk: Leaks
    forcing: the bucket stays in S3
    cleanupDestroys: the bucket, unless its deletion policy retains it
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

  # Delivery
  - finalizers: [resources-finalizer.argocd.argoproj.io, resources-finalizer.argocd.argoproj.io/foreground, resources-finalizer.argocd.argoproj.io/background]
    controllers: &argo [{name: the Argo CD application controller, workloads: ["*argocd-application-controller", "*gitops-application-controller"], labels: [app.kubernetes.io/name=argocd-application-controller]}]
    protects: the deletion of what the Application deployed
    risk: Leaks
    forcing: what it deployed keeps running
    cleanupDestroys: everything that the Application deployed, claims included
    # The status is only the last comparison's result, so an empty one proves nothing.
    leftBehind: >-
      object.kind == 'AppProject' ? [] :
      cel.bind(pruned, object.?status.?resources.orValue([]).filter(r, has(r.name) && r.kind != 'CustomResourceDefinition'),
        pruned.size() == 0 ? dyn(null) : pruned.map(r, {'type': r.kind, 'id': r.name, 'location': r.?namespace.orValue('')}))
    usedBy:
      - of: AppProject
        group: argoproj.io
        kind: Application
        namespace: "''"
        names: "[user.spec.?project.orValue('') == '' ? 'default' : user.spec.project]"
        when: user.metadata.namespace == object.metadata.namespace || object.?spec.?sourceNamespaces.orValue([]).size() > 0
  - finalizers:
      - pre-delete-finalizer.argocd.argoproj.io
      - "pre-delete-finalizer.argocd.argoproj.io/*"
      - post-delete-finalizer.argocd.argoproj.io
      - "post-delete-finalizer.argocd.argoproj.io/*"
      - argocd.argoproj.io/hook-finalizer
    controllers: *argo
    protects: the running of hooks
    risk: Leaks
    forcing: whatever the hooks would have cleaned up stays
  - finalizers: [finalizers.fluxcd.io]
    controllers:
      - {name: Flux's source controller, groups: [source.toolkit.fluxcd.io], workloads: [source-controller], images: [source-controller]}
      - {name: Flux's kustomize controller, groups: [kustomize.toolkit.fluxcd.io], workloads: [kustomize-controller], images: [kustomize-controller]}
      - {name: Flux's Helm controller, groups: [helm.toolkit.fluxcd.io], workloads: [helm-controller], images: [helm-controller]}
      - {name: Flux's notification controller, groups: [notification.toolkit.fluxcd.io], workloads: [notification-controller], images: [notification-controller]}
    protects: pruning, uninstalling, and the removal of artifacts
    risk: Leaks
    forcing: >-
      an uninstall that Helm has begun goes on, and deletes the workloads; otherwise what a Kustomization or HelmRelease
      deployed stays, and a source leaves nothing
    cleanupDestroys: what it deployed, claims, Namespaces and CRDs included
    # An ID is NAMESPACE_NAME_GROUP_KIND. Older controllers give a HelmRelease no inventory.
    leftBehind: >-
      !(object.kind in ['Kustomization', 'HelmRelease']) || object.?spec.?suspend.orValue(false) ? [] :
      cel.bind(policy, object.?spec.?deletionPolicy.orValue('MirrorPrune'),
        object.kind == 'Kustomization' && (policy == 'Orphan' || policy == 'MirrorPrune' && !object.?spec.?prune.orValue(false))) ? [] :
      cel.bind(ids, object.?status.?inventory.?entries.orValue([]).map(entry, entry.id),
        ids.size() == 0 ? dyn(null) : ids.map(id, cel.bind(head, id.substring(0, id.lastIndexOf('_')), {
          'type': id.substring(id.lastIndexOf('_') + 1),
          'id': head.substring(head.indexOf('_') + 1, head.lastIndexOf('_')).replace('__', ':'),
          'location': head.substring(0, head.indexOf('_'))})))

  # Networking, scaling and management
  - finalizers: [finalizer.acme.cert-manager.io, acme.cert-manager.io/finalizer]
    controllers:
      - name: cert-manager
        workloads: ["*cert-manager", cert-manager-controller]
        labels: ["app.kubernetes.io/name=cert-manager,app.kubernetes.io/component=controller"]
        images: [cert-manager-controller]
    protects: the cleanup of an ACME challenge
    risk: Leaks
    forcing: a DNS-01 challenge's TXT record stays
  - finalizers: [istio-finalizer.install.istio.io]
    controllers: [{name: the Istio operator, workloads: ["istio-operator*"], labels: [name=istio-operator]}]
    protects: the removal of Istio's components
    risk: Leaks
    forcing: Istio's components stay in the cluster
    cleanupDestroys: Istio's control plane and gateways
  - finalizers: [routes.serving.knative.dev]
    controllers: [{name: Knative Serving, workloads: [knative-serving/controller], labels: ["app.kubernetes.io/name=knative-serving,app=controller"]}]
    protects: the removal of a Route's networking
    risk: Leaks
    forcing: the Route's networking objects stay in the cluster
  - finalizers: [finalizer.keda.sh]
    controllers: [{name: the KEDA operator, workloads: [keda-operator], labels: [app=keda-operator]}]
    protects: the end of scaling, and the return to the original replica count
    risk: None
    forcing: the scaled workload may stay at zero replicas
  - finalizers: [controller.cattle.io/namespace-auth, wrangler.cattle.io/auth-prov-v2-crole]
    controllers: [{name: Rancher, runs: Anywhere, workloads: [rancher, cattle-cluster-agent]}]
    protects: the cleanup of Rancher's access control
    risk: None
    forcing: nothing is left, provided that Rancher no longer manages this cluster
  - finalizers: [kolihub.io/kong]
    controllers: [{name: the koli Kong ingress controller, workloads: ["*kong-ingress"], labels: [app=kong-ingress], images: [kong-ingress]}]
    protects: the removal of routes from Kong
    risk: Leaks
    forcing: the routes stay in Kong
    handler: kong

  # Cluster API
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
  - finalizers: [machine.machine.openshift.io]
    controllers: [{name: the OpenShift machine API, workloads: [machine-api-controllers]}]
    protects: the deletion of the cloud instance
    risk: Leaks
    forcing: the instance keeps running
    cleanupDestroys: the server, with its disks

  # OpenStack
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

  # Tinkerbell
  - finalizers: [tinkerbellmachine.infrastructure.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io/tinkerbellmachine]
    controllers: [{name: the Tinkerbell provider, workloads: [capt-controller-manager], labels: [cluster.x-k8s.io/provider=infrastructure-tinkerbell]}]
    protects: the powering off and release of the Hardware
    risk: Leaks
    forcing: the server stays powered on, and its Hardware stays claimed
    cleanupDestroys: what runs on the server, by powering it off
    handler: tinkerbell
    needs:
      - {group: tinkerbell.org, kind: Hardware, name: spec.hardwareName, namespace: status.targetNamespace}

  # Terraform
  - finalizers: [finalizer.tf.galleybytes.com, "finalizer.tf.galleybytes.com/*"]
    controllers: &terraform [{name: terraform-operator, workloads: ["*terraform-operator"], labels: [app=terraform-operator], images: [terraform-operator]}]
    protects: &destroy the run of terraform destroy
    risk: Leaks
    forcing: &undestroyed what was applied stays, and state kept on the object's own volume goes with it
    cleanupDestroys: &applied all that Terraform applied, with its data
    handler: terraform
    needs: &terraformInputs
      - {kind: Secret, from: "spec.credentials[].secretNameRef", name: name, credential: true}
      - {kind: Secret, from: "spec.taskOptions[].envFrom[].secretRef", name: name, when: &required {optional: ["", "false"]}, credential: true}
      - {kind: Secret, from: "spec.taskOptions[].env[].valueFrom.secretKeyRef", name: name, when: *required, credential: true}
      - {kind: Secret, from: "spec.scmAuthMethods[].git.ssh.sshKeySecretRef", name: name, namespace: namespace, credential: true}
      - {kind: Secret, from: "spec.scmAuthMethods[].git.https.tokenSecretRef", name: name, namespace: namespace, credential: true}
      - {kind: ConfigMap, from: "spec.taskOptions[].envFrom[].configMapRef", name: name, when: *required}
      - {kind: ConfigMap, from: "spec.taskOptions[].env[].valueFrom.configMapKeyRef", name: name, when: *required}
      - {kind: ConfigMap, name: spec.terraformModule.configMapSelector.name}
      - {kind: ConfigMap, name: spec.terraformModule.configMapSeclector.name}
  - finalizers: [finalizer.tf.isaaguilar.com, "finalizer.tf.isaaguilar.com/*"]
    controllers: *terraform
    protects: *destroy
    risk: Leaks
    forcing: *undestroyed
    cleanupDestroys: *applied
    handler: terraform
    needs: *terraformInputs
  - finalizers: [finalizer.infra3.galleybytes.com, "finalizer.infra3.galleybytes.com/*"]
    controllers: [{name: infrakube, workloads: [infrakube, infra3, "infrakube-controller*", "infra3-controller*"], images: [infrakube, infra3]}]
    protects: *destroy
    risk: Leaks
    forcing: *undestroyed
    cleanupDestroys: *applied
    handler: terraform
    needs: *terraformInputs

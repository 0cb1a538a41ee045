entries:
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
    leftBehind: >-
      [object.spec.?awsElasticBlockStore.?volumeID, object.spec.?gcePersistentDisk.?pdName, object.spec.?azureDisk.?diskURI,
       object.spec.?cinder.?volumeID, object.spec.?vsphereVolume.?volumePath].map(id, {'type': 'disk', 'id': id.orValue('')})
    byHand: Find the disk by its ID in its cloud. Delete it once its data is not needed.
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
    leftBehind: >-
      object.?status.?loadBalancer.?ingress.orValue([]).map(address, {'type': 'load-balancer', 'id': address.?hostname.or(address.?ip).orValue('')})
    byHand: >-
      Find the load balancer in the cloud by its address, or by its usual name: "a" and the first 31 digits of the Service's UID.
      Delete it, with its firewall rules.
    optionalHandler:
      name: aws
      when: object.?status.?loadBalancer.?ingress.orValue([]).exists(address, address.?hostname.orValue('').contains('.amazonaws.com'))
    configFoundIn:
      account: the output of `aws sts get-caller-identity`
      region: the load balancer's DNS name
      vpc: the output of `aws eks describe-cluster`
      cluster: the load balancer's tag kubernetes.io/cluster/NAME

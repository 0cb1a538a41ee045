samples:
  - name: the ARN names it best
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      spec: {forProvider: {region: eu-west-1}}
      status: {atProvider: {arn: "arn:aws:s3:::photos"}}
    leftBehind:
      - {type: Bucket, id: "arn:aws:s3:::photos", location: eu-west-1}
  - name: a name that the ARN lacks is given too
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      status: {atProvider: {arn: "arn:7"}}
    leftBehind:
      - {type: Bucket, id: "arn:7", name: photos}
  - name: an ID may be a number
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      status: {atProvider: {id: 42}}
    leftBehind:
      - {type: Bucket, id: "42"}
  - name: with no name it may have been made all the same
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {}
  - name: it is orphaned
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      spec: {deletionPolicy: Orphan}
    nothingToClean: true
  - name: an explicit Delete overrules Orphan
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      spec: {deletionPolicy: Orphan, managementPolicies: [Observe, Delete]}
    leftBehind:
      - {type: Bucket, id: photos}
  - name: a namespaced kind ignores Orphan
    object:
      apiVersion: s3.aws.m.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      spec: {deletionPolicy: Orphan}
    leftBehind:
      - {type: Bucket, id: photos}
  - name: it is only observed
    object:
      apiVersion: s3.aws.m.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      spec: {managementPolicies: [Observe]}
    nothingToClean: true
  - name: it is paused
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/paused: "true"}}
    paused: true
  - name: only true pauses
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/paused: "false"}}
  - name: no policy at all is a pause, and proves nothing
    object:
      apiVersion: s3.aws.upbound.io/v1beta1
      kind: Bucket
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {deletionPolicy: Orphan, managementPolicies: []}
    paused: true
  - name: an Object names its object, and nothing of its data
    object:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {forProvider: {manifest: {kind: Secret, metadata: {namespace: p}, data: {a: b}}}}
    leftBehind:
      - {type: Secret, id: x, location: p}
  - name: an Object is orphaned
    object:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {deletionPolicy: Orphan}
    nothingToClean: true
  - name: an Object is only observed
    object:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {managementPolicies: [Observe]}
    nothingToClean: true
  - name: an Object's references keep a finalizer
    object:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {deletionPolicy: Orphan, references: [{dependsOn: {name: b}}], forProvider: {manifest: {kind: Secret, metadata: {namespace: p}, data: {a: b}}}}
    leftBehind:
      - {type: Secret, id: x, location: p}
  - name: an Object is paused
    object:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/paused: "true"}}
    paused: true
  - name: an Object has no policy
    object:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {managementPolicies: []}
    paused: true
  - name: a Release names its release
    object:
      apiVersion: helm.crossplane.io/v1beta1
      kind: Release
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: "photos"}}
      spec: {forProvider: {namespace: p}}
    leftBehind:
      - {type: helm/release, id: photos, location: p}
  - name: a Release is orphaned
    object:
      apiVersion: helm.crossplane.io/v1beta1
      kind: Release
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {deletionPolicy: Orphan}
    nothingToClean: true
  - name: a Release is only observed
    object:
      apiVersion: helm.crossplane.io/v1beta1
      kind: Release
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {managementPolicies: [Observe]}
    nothingToClean: true
  - name: a Release is paused
    object:
      apiVersion: helm.crossplane.io/v1beta1
      kind: Release
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/paused: "true"}}
    leftBehind:
      - {type: helm/release, id: x}
    paused: true
  - name: a Release has no policy
    object:
      apiVersion: helm.crossplane.io/v1beta1
      kind: Release
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {managementPolicies: []}
    leftBehind:
      - {type: helm/release, id: x}
    paused: true
  - name: a composite cleans nothing itself
    object:
      apiVersion: example.com/v1
      kind: XDatabase
      metadata: {name: x, finalizers: [composite.apiextensions.crossplane.io], annotations: {crossplane.io/paused: "true"}}
    nothingToClean: true
    paused: true
  - name: a claim names its composite
    object:
      apiVersion: example.com/v1
      kind: Database
      metadata: {name: x, namespace: a, finalizers: [finalizer.apiextensions.crossplane.io], annotations: {crossplane.io/paused: "true"}}
      spec: {resourceRef: {kind: XDatabase, name: x-7k2p}}
    leftBehind:
      - {type: XDatabase, id: x-7k2p}
    paused: true
  - name: a Usage leaves a label
    object:
      apiVersion: protection.crossplane.io/v1beta1
      kind: Usage
      metadata: {name: x, namespace: a, finalizers: [usage.apiextensions.crossplane.io]}
      spec: {of: {kind: Cluster, resourceRef: {name: eks}}}
    leftBehind:
      - {type: in-use label on Cluster, id: eks}
  - name: an orphaned resource has published its secrets
    object:
      apiVersion: rds.aws.upbound.io/v1beta1
      kind: Instance
      metadata: {name: x, finalizers: [finalizer.managedresource.crossplane.io]}
      spec: {deletionPolicy: Orphan, publishConnectionDetailsTo: {name: db}}
  - name: so has a composite
    object:
      apiVersion: example.com/v1
      kind: XDatabase
      metadata: {name: x, finalizers: [composite.apiextensions.crossplane.io]}
      spec: {publishConnectionDetailsTo: {name: db}}

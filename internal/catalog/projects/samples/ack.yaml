samples:
  - name: a resource is named by its ARN
    object:
      apiVersion: rds.services.k8s.aws/v1alpha1
      kind: DBInstance
      metadata: {name: x, namespace: a, finalizers: [finalizers.rds.services.k8s.aws/DBInstance]}
      status: {ackResourceMetadata: {arn: "arn:aws:rds:eu-west-1:1:db:a", region: eu-west-1, ownerAccountID: "1"}}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
    leftBehind:
      - {type: DBInstance, id: "arn:aws:rds:eu-west-1:1:db:a", location: 1/eu-west-1}
  - name: with no status it is deleted by name
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket]}
      spec: {name: photos}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
    leftBehind:
      - {type: Bucket, id: photos}
  - name: its own policy retains it
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket], annotations: {services.k8s.aws/deletion-policy: "retain"}}
    nothingToClean: true
  - name: it is read-only
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket], annotations: {services.k8s.aws/read-only: "true"}}
    nothingToClean: true
  - name: its namespace's policy retains it
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket]}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {s3.services.k8s.aws/deletion-policy: "retain"}}}
    nothingToClean: true
  - name: its own policy overrules its namespace's
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket], annotations: {services.k8s.aws/deletion-policy: "delete"}}
      spec: {name: photos}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {s3.services.k8s.aws/deletion-policy: "retain"}}}
    leftBehind:
      - {type: Bucket, id: photos}
  - name: another service's policy does not count
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket]}
      spec: {name: photos}
    beside:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {rds.services.k8s.aws/deletion-policy: "retain"}}}
    leftBehind:
      - {type: Bucket, id: photos}
  - name: a namespace that cannot be read proves nothing
    object:
      apiVersion: s3.services.k8s.aws/v1alpha1
      kind: Bucket
      metadata: {name: x, namespace: a, finalizers: [finalizers.s3.services.k8s.aws/Bucket]}
      spec: {name: photos}
    leftBehind:
      - {type: Bucket, id: photos}

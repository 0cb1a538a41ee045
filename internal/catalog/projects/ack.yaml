entries:
  - finalizers: [finalizers.s3.services.k8s.aws/Bucket]
    controllers: [{name: the ACK S3 controller, workloads: ["ack-s3-controller*"], images: [s3-controller]}]
    protects: the deletion of the bucket
    risk: Leaks
    forcing: the bucket stays in S3
    cleanupDestroys: the bucket, unless its deletion policy retains it

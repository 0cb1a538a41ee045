entries:
  - finalizers: ["cosi.objectstorage.k8s.io/*"]
    controllers: [{name: the object storage controller, runs: Anywhere, images: ["objectstorage-*"]}]
    protects: a bucket, or the access to it, that is still claimed
    risk: Leaks
    forcing: the bucket or its credentials stay in the storage system
    protected: true
    cleanupDestroys: the bucket and its objects, if its deletion policy is Delete

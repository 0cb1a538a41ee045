samples:
  - name: a Route names its Revisions
    object:
      apiVersion: serving.knative.dev/v1
      kind: Route
      metadata: {name: x, namespace: a, finalizers: [routes.serving.knative.dev]}
      status: {traffic: [{revisionName: web-1}]}
    leftBehind:
      - {type: routing labels, id: web-1, location: a}
  - name: a mapping names its claim
    object:
      apiVersion: serving.knative.dev/v1beta1
      kind: DomainMapping
      metadata: {name: x, namespace: a, finalizers: [domainmappings.serving.knative.dev]}
    leftBehind:
      - {type: ClusterDomainClaim, id: x}

entries:
  - finalizers: [routes.serving.knative.dev]
    controllers: &serving [{name: Knative Serving, workloads: [knative-serving/controller], labels: ["app.kubernetes.io/name=knative-serving,app=controller"]}]
    protects: the removal of a Route's labels from what it routed to
    risk: None
    forcing: its Revisions and Configurations keep stale routing labels
    leftBehind: >-
      object.?status.?traffic.orValue([]).map(target,
        {'type': 'routing labels', 'id': target.?revisionName.orValue(''), 'location': object.metadata.namespace})
    byHand: Take the Route out of the serving.knative.dev/routes annotation of each Revision and Configuration, or delete them.
  - finalizers: [domainmappings.serving.knative.dev]
    controllers: *serving
    protects: the release of the domain's claim
    risk: Leaks
    forcing: a claim that Knative made keeps the domain from other namespaces
    leftBehind: "[{'type': 'ClusterDomainClaim', 'id': object.metadata.name}]"
    byHand: If the ClusterDomainClaim names this namespace, and nobody made it by hand, delete it.

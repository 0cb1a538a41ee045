entries:
  - finalizers: [routes.serving.knative.dev]
    controllers: [{name: Knative Serving, workloads: [knative-serving/controller], labels: ["app.kubernetes.io/name=knative-serving,app=controller"]}]
    protects: the removal of a Route's networking
    risk: Leaks
    forcing: the Route's networking objects stay in the cluster

entries:
  - finalizers: [kolihub.io/kong]
    controllers: [{name: the koli Kong ingress controller, workloads: ["*kong-ingress"], labels: [app=kong-ingress], images: [kong-ingress]}]
    protects: the removal of routes from Kong
    risk: Leaks
    forcing: the routes stay in Kong
    handler: kong

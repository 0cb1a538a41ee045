entries:
  - finalizers: [kolihub.io/kong]
    controllers: [{name: the koli Kong ingress controller, workloads: ["*kong-ingress"], labels: [app=kong-ingress], images: [kong-ingress]}]
    protects: the removal of routes from Kong
    risk: Leaks
    forcing: the routes stay in Kong
    leftBehind: >-
      object.kind == 'Domain'
        ? [(object.spec.?sub.orValue('') == '' ? '' : object.spec.sub + '.') + object.spec.primary].map(host,
            {'type': 'kong/host', 'id': host, 'name': host + '~' + object.metadata.namespace + '~*'})
        : object.kind == 'Service'
        ? [{'type': 'kong/backend', 'id': object.metadata.name + '.' + object.metadata.namespace + '.svc'}]
        : []
    byHand: >-
      In Kong's Admin API, list `/apis` (`/routes` since Kong 1.0), and delete those that are named `HOST~NAMESPACE~HASH` for
      the Domain's host and namespace, or whose `upstream_url` is the Service. Keep those of a host that another Domain claims.
    handler: kong
    configFoundIn:
      url: the flag --kong-server of the ingress controller's Deployment, which defaults to http://kong-admin:8001 inside the cluster

samples:
  - name: a primary Domain names its host
    object:
      apiVersion: platform.koli.io/v1
      kind: Domain
      metadata: {name: x, namespace: a, finalizers: [kolihub.io/kong]}
      spec: {primary: acme.example}
    leftBehind:
      - {type: kong/host, id: acme.example, name: acme.example~a~*}
  - name: a shared Domain names its own host, and not the primary
    object:
      apiVersion: platform.koli.io/v1
      kind: Domain
      metadata: {name: x, namespace: a, finalizers: [kolihub.io/kong]}
      spec: {primary: acme.example, sub: shop}
    leftBehind:
      - {type: kong/host, id: shop.acme.example, name: shop.acme.example~a~*}
  - name: a Domain with no host is unknown
    object:
      apiVersion: platform.koli.io/v1
      kind: Domain
      metadata: {name: x, namespace: a, finalizers: [kolihub.io/kong]}
      spec: {}
  - name: a Service names what Kong proxies to
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: a, finalizers: [kolihub.io/kong]}
    leftBehind:
      - {type: kong/backend, id: web.a.svc}
  - name: any other kind is unknown
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: x, namespace: a, finalizers: [kolihub.io/kong]}

samples:
  - name: an Ingress's annotations name the parts
    object:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: x, namespace: a, finalizers: [networking.gke.io/ingress-finalizer-V2], annotations: {ingress.kubernetes.io/url-map: k8s2-um, ingress.kubernetes.io/forwarding-rule: k8s2-fr}}
    leftBehind:
      - {type: gcp/forwarding-rule, id: k8s2-fr}
      - {type: gcp/url-map, id: k8s2-um}
  - name: endpoint groups are named by their links
    object:
      apiVersion: networking.gke.io/v1beta1
      kind: ServiceNetworkEndpointGroup
      metadata: {name: x, namespace: a, finalizers: [networking.gke.io/neg-finalizer]}
      status: {networkEndpointGroups: [{selfLink: zones/b/neg}]}
    leftBehind:
      - {type: gcp/network-endpoint-group, id: zones/b/neg}
  - name: a Service names its address
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: x, namespace: a, finalizers: [gke.networking.io/l4-ilb-v2]}
      status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
    leftBehind:
      - {type: load-balancer, id: 192.0.2.1}
  - name: only GKE's own certificates and backends are named
    object:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: x, namespace: a, finalizers: [networking.gke.io/ingress-finalizer-V2], annotations: {ingress.kubernetes.io/ssl-cert: "ours,k8s2-cr", ingress.kubernetes.io/backends: '{"k8s1-web":"HEALTHY"}'}}
    leftBehind:
      - {type: gcp/ssl-cert, id: k8s2-cr}
      - {type: gcp/backends, id: k8s1-web}

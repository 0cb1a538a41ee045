# GKE finds these resources by names that it derives, so an empty status proves nothing.
entries:
  - finalizers: [networking.gke.io/ingress-finalizer, networking.gke.io/ingress-finalizer-V2]
    controllers: &glbc [{name: GKE's load balancer controller, runs: ControlPlane}]
    protects: the deletion of the load balancer's parts
    risk: Leaks
    forcing: the forwarding rules, proxies, URL map and backends stay in Google Cloud
    cleanupDestroys: &balancer the load balancer, whose address may not come back
    # The certificates are a list and the backends a JSON map. GKE's own names start with k8s.
    leftBehind: >-
      ['forwarding-rule', 'https-forwarding-rule', 'target-proxy', 'https-target-proxy', 'url-map'].map(part,
        {'type': 'gcp/' + part, 'id': object.metadata.?annotations[?'ingress.kubernetes.io/' + part].orValue('')}) +
      ['ssl-cert', 'backends'].map(part,
        object.metadata.?annotations[?'ingress.kubernetes.io/' + part].orValue('').replace('"', ',').split(',').map(name,
          name.startsWith('k8s') && !name.contains('default-http-backend'), {'type': 'gcp/' + part, 'id': name})).flatten()
    byHand: >-
      With `gcloud compute`, delete the forwarding rules, the proxies and the URL map, in that order. Then delete the backend
      services and certificates that no other load balancer uses.
  - finalizers: [networking.gke.io/neg-finalizer]
    controllers: *glbc
    protects: the deletion of the network endpoint groups
    risk: Leaks
    forcing: the endpoint groups stay in Google Cloud, and keep their network from being deleted
    leftBehind: >-
      object.status.networkEndpointGroups.map(group, {'type': 'gcp/network-endpoint-group', 'id': group.selfLink})
    byHand: Delete each with `gcloud compute network-endpoint-groups delete`.
  - finalizers: ["gke.networking.io/l4-ilb-v*", "gke.networking.io/l4-netlb-v*"]
    controllers: *glbc
    protects: the cloud load balancer
    risk: Leaks
    forcing: the load balancer and its address stay in Google Cloud
    cleanupDestroys: *balancer
    leftBehind: >-
      object.status.loadBalancer.ingress.map(address, {'type': 'load-balancer', 'id': address.ip})
    byHand: Find the forwarding rule by its address with `gcloud compute forwarding-rules list`, and delete it with its backend service.

samples:
  - name: a Service names its addresses
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: x, namespace: a, finalizers: [service.kubernetes.io/load-balancer-cleanup]}
      status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: lb.example.com}]}}
    leftBehind:
      - {type: load-balancer, id: 192.0.2.1}
      - {type: load-balancer, id: lb.example.com}
  - name: one with no address may have a load balancer all the same
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: x, namespace: a, finalizers: [service.kubernetes.io/load-balancer-cleanup]}
      status: {loadBalancer: {}}
  - name: an in-tree volume names its disk
    object:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: x, finalizers: [kubernetes.io/pv-controller]}
      spec: {gcePersistentDisk: {pdName: data}}
    leftBehind:
      - {type: disk, id: data}

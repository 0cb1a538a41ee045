samples:
  - name: DNS-01 leaves its record
    object:
      apiVersion: acme.cert-manager.io/v1
      kind: Challenge
      metadata: {name: x, namespace: a, finalizers: [acme.cert-manager.io/finalizer]}
      spec: {type: DNS-01, dnsName: example.com}
      status: {processing: true}
    leftBehind:
      - {type: dns/TXT, id: _acme-challenge.example.com}
  - name: older versions spell the type in lower case
    object:
      apiVersion: acme.cert-manager.io/v1
      kind: Challenge
      metadata: {name: x, namespace: a, finalizers: [acme.cert-manager.io/finalizer]}
      spec: {type: dns-01, dnsName: example.com}
      status: {processing: true}
    leftBehind:
      - {type: dns/TXT, id: _acme-challenge.example.com}
  - name: one that is not being processed is not cleaned up
    object:
      apiVersion: acme.cert-manager.io/v1
      kind: Challenge
      metadata: {name: x, namespace: a, finalizers: [acme.cert-manager.io/finalizer]}
      spec: {type: DNS-01, dnsName: example.com}
      status: {presented: true}
    nothingToClean: true
  - name: HTTP-01 makes only what it owns
    object:
      apiVersion: acme.cert-manager.io/v1
      kind: Challenge
      metadata: {name: x, namespace: a, finalizers: [acme.cert-manager.io/finalizer]}
      spec: {type: HTTP-01, solver: {http01: {ingress: {class: nginx}}}}
      status: {processing: true}
    nothingToClean: true
  - name: unless it edits an Ingress
    object:
      apiVersion: acme.cert-manager.io/v1
      kind: Challenge
      metadata: {name: x, namespace: a, finalizers: [acme.cert-manager.io/finalizer]}
      spec: {type: HTTP-01, solver: {http01: {ingress: {name: web}}}}
      status: {processing: true}
    leftBehind:
      - {type: Ingress path, id: web, location: a}

entries:
  - finalizers: [finalizer.acme.cert-manager.io, acme.cert-manager.io/finalizer]
    controllers:
      - name: cert-manager
        workloads: ["*cert-manager", cert-manager-controller]
        labels: ["app.kubernetes.io/name=cert-manager,app.kubernetes.io/component=controller"]
        images: [cert-manager-controller]
    protects: the cleanup of an ACME challenge
    risk: Leaks
    forcing: a DNS-01 challenge's TXT record stays

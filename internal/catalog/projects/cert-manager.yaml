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
    leftBehind: >-
      object.spec.type.upperAscii() == 'DNS-01' ? [{'type': 'dns/TXT', 'id': '_acme-challenge.' + object.spec.dnsName}] :
      [{'type': 'Ingress path', 'id': object.spec.solver.http01.ingress.name, 'location': object.metadata.namespace}]
    byHand: >-
      At the DNS provider, delete the TXT record, or the one that its CNAME leads to. In an Ingress, delete the path
      /.well-known/acme-challenge.
    nothingToClean:
      - when: object.?status.?processing.orValue(false) != true
        reason: cert-manager cleans up only after a challenge that it is processing
      - when: object.spec.type.upperAscii() == 'HTTP-01' && !object.spec.?solver.?http01.?ingress.?name.hasValue()
        reason: garbage collection takes all that an HTTP-01 challenge made
    # A ClusterIssuer's logins are in a namespace that only the controller's flags name.
    needs:
      - {kind: Secret, name: spec.solver.dns01.acmeDNS.accountSecretRef.name, when: &issuer {spec.issuerRef.kind: ["", Issuer]}, credential: true}
      - {kind: Secret, name: spec.solver.dns01.akamai.accessTokenSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.akamai.clientSecretSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.akamai.clientTokenSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.azureDNS.clientSecretSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.cloudDNS.serviceAccountSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.cloudflare.apiKeySecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.cloudflare.apiTokenSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.digitalocean.tokenSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.rfc2136.tsigSecretSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.route53.accessKeyIDSecretRef.name, when: *issuer, credential: true}
      - {kind: Secret, name: spec.solver.dns01.route53.secretAccessKeySecretRef.name, when: *issuer, credential: true}

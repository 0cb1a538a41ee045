entries:
  - finalizers: [gateway-exists-finalizer.gateway.networking.k8s.io]
    controllers: [{name: the Gateway controller, runs: ControlPlane}]
    protects: a GatewayClass that Gateways use
    risk: Leaks
    forcing: those Gateways lose their controller, and what was made for them stays
    protected: true
    usedBy:
      - {of: GatewayClass, group: gateway.networking.k8s.io, kind: Gateway, names: "[user.spec.gatewayClassName]"}

entries:
  - finalizers: [lastrites.dev/credential-guard]
    controllers: [{name: lastrites, workloads: ["lastrites*"], labels: [app.kubernetes.io/name=lastrites]}]
    protects: credentials or state that another object's cleanup will need
    risk: LosesData
    forcing: that cleanup can no longer log in, or has lost its state
    protected: true

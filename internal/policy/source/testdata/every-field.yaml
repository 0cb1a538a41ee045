apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata: {name: every-field}
spec:
  mode: Observe
  budget: {strips: 0, cleanups: 1, per: 1d12h}
  rules:
    - name: ignored
      match: {finalizers: ["example.org/*"]}
      ignore: true
    - name: everything
      match:
        apiGroups: ["", "*.example.com"]
        resources: [persistentvolumeclaims]
        namespaces: ["team-*"]
        finalizers: [kubernetes.io/pvc-protection]
        objectSelector: {matchLabels: {tier: dev}}
        namespaceSelector: {matchExpressions: [{key: env, operator: In, values: [preview]}]}
        when: object.spec.storageClassName == "scratch"
      allowProtected: true
      whenCRDDeleted: Clean
      approval: Required
      after: 0.5s
      handler: {name: volumes, config: {nested: {list: [1, two, null]}}}
      retry: {attempts: 1, initial: 10ms, max: 1h30m, deadline: 2w}
      onDeadLetter:
        action: Strip
        after: 0s
        reasons:
          [NoHandler, HandlerUnavailable, Unreachable, CleanupFailed, Refused, CredentialsMissing, CredentialsRejected,
           DeadlineExceeded, HandlerCrashed, UpdateRejected, CRDTerminating]

apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: demo
spec:
  rules:
    - name: everything
      match:
        finalizers: ["*"]
      after: 0s
      handler:
        name: http
        config: {url: "CLEANER"}
      retry: {attempts: 3, initial: 200ms, max: 1s}
      onDeadLetter:
        action: Strip
        reasons: [Unreachable]
        after: 5s

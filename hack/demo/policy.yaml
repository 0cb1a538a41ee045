apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: demo
spec:
  rules:
    - name: servers
      match: {finalizers: [demo.example.com/server]}
      after: 0s
      handler:
        name: http
        config: {url: "CLEANER"}
      retry: {attempts: 3, initial: 200ms, max: 1s}
    - name: topics
      match: {finalizers: [strimzi.io/topic-operator]}
      after: 0s
      handler: {name: inspect}
      onDeadLetter: {action: Strip, reasons: [Refused]}
    - name: the-rest
      match: {finalizers: ["*"]}
      after: 0s
      handler: {name: inspect}

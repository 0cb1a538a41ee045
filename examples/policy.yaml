# One rule for each example handler; docs/handlers.md walks through them.
# These finalizers have no controller, so there is no head start to give.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: scratch
spec:
  rules:
    - name: shell
      match: {finalizers: [example.com/scratch-shell]}
      after: 0s
      handler: {name: scratch-shell}
    - name: go
      match: {finalizers: [example.com/scratch-go]}
      after: 0s
      handler: {name: scratch-go}
    - name: python
      match: {finalizers: [example.com/scratch-python]}
      after: 0s
      handler:
        name: http
        config: {url: "http://127.0.0.1:8080", signingKeyFile: signing.key}

# Ask your own service to clean up after a Widget whose controller has not done
# so in ten minutes. The finalizer goes only when the service confirms it; any
# failure ends with a person.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: widgets
spec:
  rules:
    - name: widgets
      match:
        apiGroups: [example.com]
        resources: [widgets]
        finalizers: [example.com/cleanup]
      after: 10m
      handler:
        name: http
        config:
          url: http://cleaner.tools.svc/widgets

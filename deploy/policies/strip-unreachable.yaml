# In preview namespaces, give up on a backend that has not answered for a day:
# strip the finalizer and record what may be left in `lastrites orphans list`.
# A person is told at once, and any other failure is never stripped.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  # Policies are taken in name order, so this one comes before "widgets".
  name: preview-widgets
spec:
  budget: {strips: 5, per: 1h}
  rules:
    - name: previews
      match:
        apiGroups: [example.com]
        resources: [widgets]
        namespaces: ["preview-*"]
        finalizers: [example.com/cleanup]
      handler:
        name: http
        config:
          url: http://cleaner.tools.svc/widgets
      onDeadLetter:
        action: Strip
        reasons: [Unreachable]
        after: 24h

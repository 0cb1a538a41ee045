# Delete the Kong entries of a Domain or a Service whose ingress controller has
# not done so in ten minutes. Set url to your Kong's Admin API.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: kong
spec:
  rules:
    - name: domains-and-services
      match:
        finalizers: [kolihub.io/kong]
      after: 10m
      handler:
        name: kong
        config:
          url: http://kong-admin.kong-system.svc:8001

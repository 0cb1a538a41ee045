# Release a Terraform object that has nothing left to destroy. Any other becomes
# a dead letter that lists its resources. No module is run.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: terraform
spec:
  rules:
    - name: evidence
      match:
        # The patterns are the operator's locks on git Secrets.
        finalizers:
          - finalizer.tf.galleybytes.com
          - finalizer.tf.galleybytes.com/*
          - finalizer.tf.isaaguilar.com
          - finalizer.tf.isaaguilar.com/*
          - finalizer.infra3.galleybytes.com
          - finalizer.infra3.galleybytes.com/*
      # The operator's own destroy can be slow.
      after: 1h
      handler:
        name: terraform

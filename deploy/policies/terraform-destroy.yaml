# In preview namespaces, destroy what a stuck Terraform object applied. This runs
# its module, as a Job: prepare the sandbox as docs/backends/terraform.md says.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  # Policies are taken in name order, so this one comes before "terraform".
  name: preview-terraform
spec:
  budget: {cleanups: 10, per: 1h}
  rules:
    - name: destroy
      match:
        namespaces: ["preview-*"]
        finalizers:
          - finalizer.tf.galleybytes.com
          - finalizer.tf.isaaguilar.com
          - finalizer.infra3.galleybytes.com
      after: 1h
      retry: {attempts: 3, initial: 1m}
      handler:
        name: terraform
        config:
          destroy:
            moduleSources: ["https://git.example.com/platform/*"]
            job:
              namespace: lastrites-sandbox
              image: ghcr.io/opentofu/opentofu:1.11.5

samples:
  - name: a state in the cluster is a Secret
    object:
      apiVersion: tf.galleybytes.com/v1beta1
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.galleybytes.com]}
      spec:
        backend: |
          terraform {
            backend "kubernetes" {
              secret_suffix = "network"
              namespace     = "states"
            }
          }
    leftBehind:
      - {type: terraform/state, id: Secret states/tfstate-default-network}
  - name: the workspace is part of its name
    object:
      apiVersion: infra3.galleybytes.com/v1
      kind: Tf
      metadata: {name: x, namespace: a, finalizers: [finalizer.infra3.galleybytes.com]}
      spec:
        backend: |
          terraform {
            backend "kubernetes" {
              secret_suffix = "network"
              namespace     = "states"
            }
          }
        taskOptions: [{for: [plan]}, {for: ["*"], env: [{name: TF_WORKSPACE, value: prod}]}]
    leftBehind:
      - {type: terraform/state, id: Secret states/tfstate-prod-network}
  - name: a remote state is named without its credentials or its comments
    object:
      apiVersion: tf.isaaguilar.com/v1alpha1
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.isaaguilar.com]}
      spec:
        customBackend: |
          terraform {
            backend "s3" {
              # bucket = "old"
              key        = "network"
              bucket     = "states"
              secret_key = "hunter2"
            }
          }
    leftBehind:
      - {type: terraform/state, id: s3 state bucket=states key=network}
  - name: a cloud block names its workspace
    object:
      apiVersion: tf.galleybytes.com/v1beta1
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.galleybytes.com]}
      spec:
        backend: |
          terraform {
            cloud {
              organization = "acme"
              token        = "hunter2"
              workspaces { name = "network" }
            }
          }
    leftBehind:
      - {type: terraform/state, id: cloud state organization=acme name=network}
  - name: with no backend the state is unknown
    object:
      apiVersion: tf.galleybytes.com/v1beta1
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.galleybytes.com]}
      spec: {}
  - name: ignoreDelete keeps the infrastructure
    object:
      apiVersion: tf.galleybytes.com/v1beta1
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.galleybytes.com]}
      spec: {ignoreDelete: true}
    nothingToClean: true
  - name: the operator has destroyed it
    object:
      apiVersion: tf.galleybytes.com/v1beta1
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.galleybytes.com]}
      status: {phase: deleted}
    nothingToClean: true
  - name: a locked git Secret has no state
    object:
      apiVersion: v1
      kind: Secret
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.galleybytes.com/network]}
  - name: ignoreDelete keeps it, in tf.isaaguilar.com
    object:
      apiVersion: tf.isaaguilar.com/v1alpha2
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.isaaguilar.com]}
      spec: {ignoreDelete: true}
    nothingToClean: true
  - name: the operator has destroyed it, in tf.isaaguilar.com
    object:
      apiVersion: tf.isaaguilar.com/v1alpha2
      kind: Terraform
      metadata: {name: x, namespace: a, finalizers: [finalizer.tf.isaaguilar.com]}
      status: {phase: deleted}
    nothingToClean: true
  - name: ignoreDelete keeps it, in infra3.galleybytes.com
    object:
      apiVersion: infra3.galleybytes.com/v1
      kind: Tf
      metadata: {name: x, namespace: a, finalizers: [finalizer.infra3.galleybytes.com]}
      spec: {ignoreDelete: true}
    nothingToClean: true
  - name: the operator has destroyed it, in infra3.galleybytes.com
    object:
      apiVersion: infra3.galleybytes.com/v1
      kind: Tf
      metadata: {name: x, namespace: a, finalizers: [finalizer.infra3.galleybytes.com]}
      status: {phase: deleted}
    nothingToClean: true

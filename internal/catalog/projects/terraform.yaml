entries:
  - finalizers: [finalizer.tf.galleybytes.com, "finalizer.tf.galleybytes.com/*"]
    controllers: &terraform [{name: terraform-operator, workloads: ["*terraform-operator"], labels: [app=terraform-operator], images: [terraform-operator]}]
    protects: &destroy the run of terraform destroy
    risk: Leaks
    forcing: &undestroyed what was applied stays, and state kept on the object's own volume goes with it
    cleanupDestroys: &applied all that Terraform applied, with its data
    handler: terraform
    needs: &terraformInputs
      - {kind: Secret, from: "spec.credentials[].secretNameRef", name: name, credential: true}
      - {kind: Secret, from: "spec.taskOptions[].envFrom[].secretRef", name: name, when: &required {optional: ["", "false"]}, credential: true}
      - {kind: Secret, from: "spec.taskOptions[].env[].valueFrom.secretKeyRef", name: name, when: *required, credential: true}
      - {kind: Secret, from: "spec.scmAuthMethods[].git.ssh.sshKeySecretRef", name: name, namespace: namespace, credential: true}
      - {kind: Secret, from: "spec.scmAuthMethods[].git.https.tokenSecretRef", name: name, namespace: namespace, credential: true}
      - {kind: ConfigMap, from: "spec.taskOptions[].envFrom[].configMapRef", name: name, when: *required}
      - {kind: ConfigMap, from: "spec.taskOptions[].env[].valueFrom.configMapKeyRef", name: name, when: *required}
      - {kind: ConfigMap, name: spec.terraformModule.configMapSelector.name}
      - {kind: ConfigMap, name: spec.terraformModule.configMapSeclector.name}
  - finalizers: [finalizer.tf.isaaguilar.com, "finalizer.tf.isaaguilar.com/*"]
    controllers: *terraform
    protects: *destroy
    risk: Leaks
    forcing: *undestroyed
    cleanupDestroys: *applied
    handler: terraform
    needs: *terraformInputs
  - finalizers: [finalizer.infra3.galleybytes.com, "finalizer.infra3.galleybytes.com/*"]
    controllers: [{name: infrakube, workloads: [infrakube, infra3, "infrakube-controller*", "infra3-controller*"], images: [infrakube, infra3]}]
    protects: *destroy
    risk: Leaks
    forcing: *undestroyed
    cleanupDestroys: *applied
    handler: terraform
    needs: *terraformInputs

secrets:
  - {group: tf.galleybytes.com, kind: Terraform, paths: &terraformSecrets [spec.env.value, spec.taskOptions.env.value, status.outputs]}
  - {group: tf.isaaguilar.com, kind: Terraform, paths: *terraformSecrets}

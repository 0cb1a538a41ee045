entries:
  - finalizers: [finalizer.tf.galleybytes.com, "finalizer.tf.galleybytes.com/*"]
    controllers: &terraform [{name: terraform-operator, workloads: ["*terraform-operator"], labels: [app=terraform-operator], images: [terraform-operator]}]
    protects: &destroy the run of terraform destroy
    risk: Leaks
    forcing: &undestroyed what was applied stays, and state kept on the object's own volume goes with it
    cleanupDestroys: &applied all that Terraform applied, with its data
    creates: &destroyPod a Pod that runs terraform destroy
    nothingToClean: &nothingToDestroy
      - when: object.?spec.?ignoreDelete.orValue(false)
        reason: spec.ignoreDelete is set, so the infrastructure is meant to stay
      - when: object.?status.?phase.orValue('') == 'deleted'
        reason: the operator's own destroy finished
    # Only the state knows the resources. The backend is HCL that may hold credentials, so this cuts it at
    # its quotes and takes only the settings that say where the state is.
    leftBehind: &state >-
      cel.bind(parts, object.?spec.?backend.or(object.?spec.?customBackend).orValue('').split('"'),
      cel.bind(quoted, parts.transformList(i, value, i > 0, {'after': parts[i - 1], 'value': value}),
      cel.bind(backend, quoted.filter(q, q.after.matches(r'[\n{]\s*backend\s*$'))[?0].?value
        .orValue(parts[0].matches(r'[\n{]\s*cloud\s*{') ? 'cloud' : ''),
      cel.bind(settings, ['namespace', 'secret_suffix', 'organization', 'name', 'storage_account_name', 'container_name', 'bucket',
        'schema_name', 'prefix', 'path', 'key'].map(name,
          quoted.map(q, q.after.matches(r'[\n{]\s*' + name + r'\s*=\s*$'), {'name': name, 'value': q.value})).flatten(),
      cel.bind(workspace, (object.?spec.?env.orValue([]) + object.?spec.?taskOptions.orValue([]).map(o, o.?env.orValue([])).flatten())
        .filter(variable, variable.name == 'TF_WORKSPACE')[?0].?value,
      cel.bind(suffix, settings.filter(s, s.name == 'secret_suffix')[?0].?value,
      backend == '' ? [] : [{'type': 'terraform/state', 'id': backend == 'kubernetes' && suffix.hasValue()
        ? 'Secret ' + settings.map(s, s.name == 'namespace', s.value + '/').join() +
          'tfstate-' + workspace.orValue('default') + '-' + suffix.value()
        : backend + ' state' + settings.map(s, ' ' + s.name + '=' + s.value).join() +
          workspace.optMap(name, ' workspace=' + name).orValue('')}]))))))
    byHand: &destroyByHand >-
      With the object's module, variables and backend, run `terraform init`, `terraform state list` to see what there is, and
      `terraform destroy`. The ledger's snapshot has the module and the backend.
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
    creates: *destroyPod
    nothingToClean: *nothingToDestroy
    leftBehind: *state
    byHand: *destroyByHand
    handler: terraform
    needs: *terraformInputs
  - finalizers: [finalizer.infra3.galleybytes.com, "finalizer.infra3.galleybytes.com/*"]
    controllers: [{name: infrakube, workloads: [infrakube, infra3, "infrakube-controller*", "infra3-controller*"], images: [infrakube, infra3]}]
    protects: *destroy
    risk: Leaks
    forcing: *undestroyed
    cleanupDestroys: *applied
    creates: *destroyPod
    nothingToClean: *nothingToDestroy
    leftBehind: *state
    byHand: *destroyByHand
    handler: terraform
    needs: *terraformInputs

secrets:
  - {group: tf.galleybytes.com, kind: Terraform, paths: &terraformSecrets [spec.env.value, spec.taskOptions.env.value, status.outputs]}
  - {group: tf.isaaguilar.com, kind: Terraform, paths: *terraformSecrets}

# The FinalizerPolicy kind, and an admission policy that refuses its typos.
#
# The API server drops unknown fields and nulls unless told to keep them, and a
# rule that loses a field matches more or acts sooner. So every mapping here
# keeps its unknown fields and every limit keeps a null. The admission policy
# names them at apply time; without it, the Ready condition does.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: finalizerpolicies.lastrites.dev
spec:
  group: lastrites.dev
  scope: Cluster
  names:
    kind: FinalizerPolicy
    listKind: FinalizerPolicyList
    plural: finalizerpolicies
    singular: finalizerpolicy
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: What lastrites may do about stuck finalizers. Writing one is administrator access.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [rules]
              properties:
                mode:
                  description: In Observe the rules match, change nothing and call no handler. Default Enforce.
                  type: string
                  nullable: true
                  enum: [Enforce, Observe]
                budget:
                  description: The most that the policy's rules do by themselves in one period. Past it, work waits.
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    strips: {description: Default 20. 0 allows none., type: integer, format: int32, nullable: true, minimum: 0}
                    cleanups: {description: Default 100. 0 allows none., type: integer, format: int32, nullable: true, minimum: 0}
                    per:
                      description: The period. Default 1h.
                      type: string
                      nullable: true
                      pattern: &duration '^(([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+|([0-9]+y)?([0-9]+w)?([0-9]+d)?([0-9]+h)?([0-9]+m)?([0-9]+s)?([0-9]+ms)?)$'
                      minLength: 2
                rules:
                  description: The first rule that matches wins. Policies are taken in name order.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [name, match]
                    properties:
                      name: {description: Unique in the policy., type: string, minLength: 1, maxLength: 253}
                      match:
                        description: Every field that is given must match. In a list, "*" stands for any text.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [finalizers]
                        properties:
                          apiGroups:
                            description: API groups without a version. The core group is "".
                            type: array
                            nullable: true
                            minItems: 1
                            items: {type: string, pattern: '^[a-z0-9*.-]*$'}
                          resources:
                            description: Lower-case plurals without their group.
                            type: array
                            nullable: true
                            minItems: 1
                            items: {type: string, pattern: '^[a-z0-9*-]+$'}
                          namespaces:
                            description: Never matches a cluster-scoped object.
                            type: array
                            nullable: true
                            minItems: 1
                            items: {type: string, pattern: '^[a-z0-9*-]+$'}
                          finalizers:
                            description: No pattern matches a protected finalizer.
                            type: array
                            minItems: 1
                            items: {type: string, pattern: '^[A-Za-z0-9*._/-]+$'}
                          objectSelector:
                            description: Selects by the object's labels.
                            type: object
                            nullable: true
                            minProperties: 1
                            x-kubernetes-preserve-unknown-fields: true
                            properties: &selector
                              matchLabels:
                                type: object
                                nullable: true
                                minProperties: 1
                                additionalProperties: {type: string, nullable: true}
                              matchExpressions:
                                type: array
                                nullable: true
                                minItems: 1
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  required: [key, operator]
                                  properties:
                                    key: {type: string}
                                    operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                    values: {type: array, nullable: true, items: {type: string}}
                          namespaceSelector:
                            description: Selects by the namespace's labels. Never matches a cluster-scoped object.
                            type: object
                            nullable: true
                            minProperties: 1
                            x-kubernetes-preserve-unknown-fields: true
                            properties: *selector
                          when:
                            description: A CEL condition over `object`. If it fails to evaluate, the task escalates.
                            type: string
                            nullable: true
                            minLength: 1
                      ignore: {description: Makes no task at all., type: boolean, nullable: true}
                      allowProtected: {description: Lets the rule match the protected finalizers that it spells out., type: boolean, nullable: true}
                      after:
                        description: The owning controller's head start, from deletionTimestamp. Default 10m.
                        type: string
                        nullable: true
                        minLength: 2
                        pattern: *duration
                      whenCRDDeleted:
                        description: Whether the handler runs for an object that was deleted only because its CRD was. Default Escalate.
                        type: string
                        nullable: true
                        enum: [Escalate, Clean]
                      approval:
                        description: With Required, each cleanup and each strip waits for `lastrites tasks approve`. Default None.
                        type: string
                        nullable: true
                        enum: [None, Required]
                      handler:
                        description: What cleans up. Without one, the task is dead-lettered as NoHandler.
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        required: [name]
                        properties:
                          name:
                            description: A built-in handler, or one that is served over NATS.
                            type: string
                            maxLength: 63
                            pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$'
                          config:
                            description: The handler's own settings.
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                      retry:
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          attempts: {description: Default 8., type: integer, format: int32, nullable: true, minimum: 1}
                          initial: {description: The first backoff. Default 5s., type: string, nullable: true, minLength: 2, pattern: *duration}
                          max: {description: The longest backoff. Default 10m., type: string, nullable: true, minLength: 2, pattern: *duration}
                          deadline: {description: The time that a cleanup may take in all. Default 6h., type: string, nullable: true, minLength: 2, pattern: *duration}
                      onDeadLetter:
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          action: {description: Default Escalate., type: string, nullable: true, enum: [Escalate, Strip]}
                          reasons:
                            description: Required with Strip. Any other reason only escalates.
                            type: array
                            nullable: true
                            items:
                              type: string
                              enum:
                                - NoHandler
                                - HandlerUnavailable
                                - Unreachable
                                - CleanupFailed
                                - Refused
                                - CredentialsMissing
                                - CredentialsRejected
                                - DeadlineExceeded
                                - HandlerCrashed
                                - UpdateRejected
                                - CRDTerminating
                                - PolicyError
                          after: {description: The wait from dead-lettering to the strip. Default 0s., type: string, nullable: true, minLength: 2, pattern: *duration}
                      guard:
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          credentials: {description: Keep the Secrets and state that a matched object's cleanup will need., type: boolean, nullable: true}
                          secrets:
                            description: Paths of further fields that name a Secret, such as spec.secretRef.name.
                            type: array
                            nullable: true
                            items: {type: string}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: finalizerpolicies.lastrites.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [lastrites.dev], apiVersions: [v1], resources: [finalizerpolicies], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
  variables:
    # Each variable lists mappings as [path, mapping, allowed fields].
    - name: top
      expression: >-
        [[dyn(''), dyn(object), dyn(['apiVersion', 'kind', 'metadata', 'spec', 'status'])],
         [dyn('spec.'), dyn(object.spec), dyn(['mode', 'budget', 'rules'])],
         [dyn('spec.budget.'), dyn(object.spec.?budget.orValue(null)), dyn(['strips', 'cleanups', 'per'])]]
    - name: rules
      expression: >-
        object.spec.rules.map(r, [
          [dyn(''), dyn(r), dyn(['name', 'match', 'ignore', 'allowProtected', 'after', 'whenCRDDeleted', 'approval', 'handler', 'retry', 'onDeadLetter', 'guard'])],
          [dyn('guard.'), dyn(r.?guard.orValue(null)), dyn(['credentials', 'secrets'])],
          [dyn('match.'), dyn(r.match), dyn(['apiGroups', 'resources', 'namespaces', 'finalizers', 'objectSelector', 'namespaceSelector', 'when'])],
          [dyn('match.objectSelector.'), dyn(r.match.?objectSelector.orValue(null)), dyn(['matchLabels', 'matchExpressions'])],
          [dyn('match.namespaceSelector.'), dyn(r.match.?namespaceSelector.orValue(null)), dyn(['matchLabels', 'matchExpressions'])],
          [dyn('handler.'), dyn(r.?handler.orValue(null)), dyn(['name', 'config'])],
          [dyn('retry.'), dyn(r.?retry.orValue(null)), dyn(['attempts', 'initial', 'max', 'deadline'])],
          [dyn('onDeadLetter.'), dyn(r.?onDeadLetter.orValue(null)), dyn(['action', 'reasons', 'after'])]
        ].map(m, [dyn('rule "' + r.name + '": ' + m[0]), m[1], m[2]]))
    - name: faults
      expression: >-
        ([variables.top] + variables.rules).map(mappings,
          mappings.filter(m, m[1] != null).map(m,
            m[1].filter(field, !(field in m[2]) || m[1][field] == null).map(field,
              m[0] + field + (field in m[2] ? ': has no value' : ': unknown field')
            ).join('; ')
          ).filter(text, text != '').join('; ')
        ).filter(text, text != '').join('; ')
  validations:
    - expression: variables.faults == ''
      messageExpression: variables.faults
      message: the policy has unknown or empty fields; `lastrites policy check --offline FILE` names them
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: finalizerpolicies.lastrites.dev
spec:
  policyName: finalizerpolicies.lastrites.dev
  validationActions: [Deny]

# Refuses the deletion of a pinned CRD. The API server evaluates this itself, so
# it holds, and can be overridden, whether or not lastrites is running.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lastrites-pins
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        operations: [DELETE]
  variables:
    - name: annotations
      expression: "oldObject.metadata.?annotations.orValue({})"
    - name: pins
      expression: "variables.annotations.filter(key, key.startsWith('pin.lastrites.dev/'))"
    - name: holders
      expression: >-
        variables.pins.map(key, key.substring(18) + (variables.annotations[key] in ['', 'forever'] ? '' :
        ' (' + (variables.annotations[key].startsWith('forever') ? '' : 'until ') + variables.annotations[key] + ')'))
  validations:
    - expression: >-
        size(variables.pins) == 0 || has(oldObject.metadata.deletionTimestamp) ||
        variables.annotations[?'lastrites.dev/ignore-pins'].orValue('') == 'true'
      reason: Forbidden
      messageExpression: >-
        'the CRD is pinned by ' + variables.holders.join(', ') + '. To delete it regardless, first run: kubectl annotate crd ' +
        oldObject.metadata.name + ' lastrites.dev/ignore-pins=true'
      message: >-
        the CRD is pinned; its pin.lastrites.dev annotations say by whom. To delete it regardless, first annotate it with
        lastrites.dev/ignore-pins=true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lastrites-pins
spec:
  policyName: lastrites-pins
  validationActions: [Deny]

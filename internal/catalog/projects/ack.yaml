entries:
  - finalizers: ["finalizers.*.services.k8s.aws/*"]
    controllers:
      - {name: "the ACK {service} controller", workloads: ["ack-{service}-*", "ack-*-{service}-chart"], images: ["{service}-controller"]}
    protects: the deletion of the AWS resource
    risk: Leaks
    forcing: the resource stays in AWS
    cleanupDestroys: the AWS resource and its data, unless its deletion policy retains it
    leftBehind: >-
      cel.bind(aws, object.?status.?ackResourceMetadata, [{
        'type': object.kind,
        'id': aws.?arn.or(object.?spec.?name).orValue(''),
        'location': [aws.?ownerAccountID.orValue(''), aws.?region.orValue('')].filter(part, part != '').join('/')}])
    byHand: Look the ARN or the name up in the AWS console, or with `aws resource-explorer-2 search`, and delete it there.
    # Where neither annotation is set, the controller's --deletion-policy decides.
    nothingToClean:
      - when: object.metadata.?annotations[?'services.k8s.aws/read-only'].orValue('') == 'true'
        reason: it only reads its resource, which is kept on purpose
      - when: object.metadata.?annotations[?'services.k8s.aws/deletion-policy'].orValue('delete') != 'delete'
        reason: its deletion policy retains the resource, which is kept on purpose
      - when: >-
          !object.metadata.?annotations[?'services.k8s.aws/deletion-policy'].hasValue() &&
          !(namespaceObject.metadata.?annotations[?object.apiVersion.split('/')[0] + '/deletion-policy'].orValue('') in ['', 'delete'])
        reason: its namespace's deletion policy retains the resource, which is kept on purpose

entries:
  - finalizers: [strimzi.io/topic-operator]
    controllers:
      - name: the Strimzi topic operator
        namespace: "{object}"
        servesIn: [STRIMZI_NAMESPACE]
        workloads: ["*-entity-operator", "*topic-operator"]
        containers: [topic-operator]
    protects: the deletion of the Kafka topic
    risk: Leaks
    forcing: the topic stays in Kafka
    cleanupDestroys: the Kafka topic and its messages
    # The operator deletes by name, whatever the status says.
    leftBehind: >-
      [{'type': 'kafka/topic', 'id': object.?spec.?topicName.orValue(object.metadata.name),
        'location': object.metadata.?labels[?'strimzi.io/cluster'].orValue('')}]
    byHand: Against that Kafka cluster, run `kafka-topics.sh --describe --topic TOPIC`, and then `--delete`.
    nothingToClean:
      - when: object.metadata.?annotations[?'strimzi.io/managed'].orValue('') == 'false'
        reason: it is not managed, so the topic is kept on purpose

samples:
  - name: the spec names the topic
    object:
      apiVersion: kafka.strimzi.io/v1beta2
      kind: KafkaTopic
      metadata: {name: x, namespace: a, finalizers: [strimzi.io/topic-operator], labels: {strimzi.io/cluster: events}}
      spec: {topicName: clicks.v1}
    leftBehind:
      - {type: kafka/topic, id: clicks.v1, location: events}
  - name: a pause does not stop a deletion
    object:
      apiVersion: kafka.strimzi.io/v1beta2
      kind: KafkaTopic
      metadata: {name: x, namespace: a, finalizers: [strimzi.io/topic-operator], annotations: {strimzi.io/pause-reconciliation: "true"}}
    leftBehind:
      - {type: kafka/topic, id: x}
  - name: it is not managed
    object:
      apiVersion: kafka.strimzi.io/v1beta2
      kind: KafkaTopic
      metadata: {name: x, namespace: a, finalizers: [strimzi.io/topic-operator], annotations: {strimzi.io/managed: "false"}}
    nothingToClean: true

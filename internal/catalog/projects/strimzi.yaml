entries:
  - finalizers: [strimzi.io/topic-operator]
    controllers: [{name: the Strimzi topic operator, workloads: ["*-entity-operator", "*topic-operator"], containers: [topic-operator]}]
    protects: the deletion of the Kafka topic
    risk: Leaks
    forcing: the topic stays in Kafka
    cleanupDestroys: the Kafka topic and its messages

apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: demo.example.com/v1
kind: Server
metadata: {namespace: shop, name: web, finalizers: [demo.example.com/server]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {namespace: shop, name: mailer, finalizers: [finalizer.keda.sh]}
spec: {scaleTargetRef: {name: mailer}}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: {namespace: shop, name: clicks, finalizers: [strimzi.io/topic-operator], labels: {strimzi.io/cluster: events}}
spec: {topicName: shop.clicks.v1}
---
apiVersion: rds.aws.m.upbound.io/v1beta1
kind: Instance
metadata: {namespace: shop, name: orders, finalizers: [finalizer.managedresource.crossplane.io]}
status: {atProvider: {arn: "arn:aws:rds:eu-west-1:111122223333:db:orders"}}

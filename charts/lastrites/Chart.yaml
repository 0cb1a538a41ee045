apiVersion: v2
name: lastrites
description: Finishes Kubernetes deletions that are stuck on finalizers, by running the real cleanup
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [finalizers, cleanup, dead-letter-queue]
annotations:
  artifacthub.io/license: Apache-2.0

apiVersion: demo.example.com/v1
kind: Server
metadata: {name: flaky, finalizers: [demo.example.com/server]}
---
apiVersion: demo.example.com/v1
kind: Server
metadata: {name: locked, finalizers: [demo.example.com/server]}
---
apiVersion: demo.example.com/v1
kind: Server
metadata: {name: lost, finalizers: [demo.example.com/server]}
---
apiVersion: v1
kind: Pod
metadata: {name: database}
spec:
  nodeName: node-1
  containers: [{name: database, image: database}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}

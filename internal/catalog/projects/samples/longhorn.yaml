samples:
  - name: a Volume takes its claim along
    object:
      apiVersion: longhorn.io/v1beta2
      kind: Volume
      metadata: {name: x, namespace: a, finalizers: [longhorn.io]}
      status: {kubernetesStatus: {pvName: pv-1, pvcName: data, namespace: db}}
    leftBehind:
      - {type: PersistentVolume, id: pv-1}
      - {type: PersistentVolumeClaim, id: data, location: db}
      - {type: longhorn/volume, id: x}
  - name: a Replica names its files
    object:
      apiVersion: longhorn.io/v1beta2
      kind: Replica
      metadata: {name: x, namespace: a, finalizers: [longhorn.io]}
      spec: {nodeID: n1, diskPath: /var/lib/longhorn, dataDirectoryName: pv-1-7}
    leftBehind:
      - {type: directory, id: /var/lib/longhorn/replicas/pv-1-7, location: n1}
  - name: an Engine names nothing
    object:
      apiVersion: longhorn.io/v1beta2
      kind: Engine
      metadata: {name: x, namespace: a, finalizers: [longhorn.io]}

# Pass a deletion down Cluster API's objects when its controllers have not.
# This deletes no server: add your provider's policy, such as openstack.yaml.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: clusterapi
spec:
  rules:
    - name: machines
      match:
        apiGroups: [cluster.x-k8s.io]
        resources: [machines, machinepools]
        finalizers: [machine.cluster.x-k8s.io, machinepool.cluster.x-k8s.io]
      # A Machine whose Node is still not drained after this becomes a dead
      # letter, and its server keeps running.
      after: 2h
      handler:
        name: clusterapi
    - name: owners
      match:
        apiGroups: [cluster.x-k8s.io, controlplane.cluster.x-k8s.io, addons.cluster.x-k8s.io]
        resources: [clusters, machinedeployments, machinesets, kubeadmcontrolplanes, clusterresourcesets]
        finalizers:
          - addons.cluster.x-k8s.io
          - cluster.cluster.x-k8s.io
          - cluster.x-k8s.io/machinedeployment
          - cluster.x-k8s.io/machineset
          - kubeadm.controlplane.cluster.x-k8s.io
          - machinedeployment.topology.cluster.x-k8s.io
          - machineset.topology.cluster.x-k8s.io
      after: 10m
      handler:
        name: clusterapi
      # A Cluster outlasts the head starts of its workers and its control plane.
      retry: {deadline: 12h}

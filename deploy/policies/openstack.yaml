# Delete what Cluster API's OpenStack provider has not, with each object's own
# credentials. Use it with clusterapi.yaml.
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: openstack
spec:
  # A machine costs two cleanups: its OpenStackMachine and its OpenStackServer.
  budget: {cleanups: 100, per: 1h}
  rules:
    - name: provider
      match:
        apiGroups: [infrastructure.cluster.x-k8s.io, ipam.cluster.x-k8s.io]
        resources: [openstackclusters, openstackmachines, openstackservers, ipaddressclaims]
        finalizers:
          - openstackcluster.infrastructure.cluster.x-k8s.io
          - openstackmachine.infrastructure.cluster.x-k8s.io
          - openstackmachine.infrastructure.cluster.x-k8s.io/ip-claim
          - openstackserver.infrastructure.cluster.x-k8s.io
      after: 10m
      handler:
        name: openstack
        # Where tenants write their own Secrets, list the Keystones they may name:
        # config: {authURLs: ["https://keystone.example.com:5000/v3"]}
      # To keep each Secret until the objects that log in with it have gone:
      # guard: {credentials: true}
      # To give up on a cloud that stays silent, and record its IDs as orphans:
      # onDeadLetter: {action: Strip, reasons: [Unreachable], after: 24h}

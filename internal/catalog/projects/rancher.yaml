# Rancher has many more finalizers under these two prefixes, and some of them delete machines.
entries:
  - finalizers: [controller.cattle.io/namespace-auth]
    controllers: &rancher [{name: Rancher, runs: Anywhere, workloads: [rancher, cattle-cluster-agent]}]
    protects: the removal of the namespace from its project's roles
    risk: Leaks
    forcing: the project's members keep their rights on any later namespace of that name
    leftBehind: >-
      cel.bind(project, object.metadata.annotations['field.cattle.io/projectId'].split(':')[1],
        ['readonly', 'edit'].map(role, {'type': 'grant in ClusterRole', 'id': project + '-namespaces-' + role}))
    byHand: Take the namespace out of the resourceNames of each ClusterRole.
  - finalizers: [wrangler.cattle.io/auth-prov-v2-crole]
    controllers: *rancher
    protects: the cleanup of Rancher's access control
    risk: None
    forcing: nothing is left, provided that Rancher no longer manages this cluster

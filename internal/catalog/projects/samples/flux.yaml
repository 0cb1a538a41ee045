samples:
  - name: it prunes its inventory
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true}
      status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}
    leftBehind:
      - {type: PersistentVolumeClaim, id: data, location: db}
      - {type: ClusterRole, id: "a:b"}
  - name: Delete overrules prune
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: false, deletionPolicy: Delete}
      status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}
    leftBehind:
      - {type: PersistentVolumeClaim, id: data, location: db}
      - {type: ClusterRole, id: "a:b"}
  - name: so does WaitForTermination
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: false, deletionPolicy: WaitForTermination}
      status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}
    leftBehind:
      - {type: PersistentVolumeClaim, id: data, location: db}
      - {type: ClusterRole, id: "a:b"}
  - name: a remote inventory says so
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true, kubeConfig: {secretRef: {name: edge}}}
      status: {inventory: {entries: [{id: p_web_apps_Deployment}]}}
    leftBehind:
      - {type: Deployment, id: web, location: p of a remote cluster}
  - name: it is suspended
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true, suspend: true}
      status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}
    nothingToClean: true
  - name: it orphans
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true, deletionPolicy: Orphan}
      status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}
    nothingToClean: true
  - name: it does not prune
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: false, deletionPolicy: MirrorPrune}
      status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}
    nothingToClean: true
  - name: it never applied
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true}
    nothingToClean: true
  - name: an old version has a snapshot instead
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1beta1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true}
      status: {snapshot: {entries: [{namespace: p}]}}
  - name: a forged inventory is unknown
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true}
      status: {inventory: {entries: [{id: forged}]}}
  - name: the latest revision names the release
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {releaseName: renamed}
      status: {storageNamespace: s, helmChart: f/a-x, history: [{name: old, version: 1}, {name: new, version: 2}], inventory: {entries: [{id: p_web_apps_Deployment}]}}
    leftBehind:
      - {type: helm/release, id: new, location: s}
      - {type: Deployment, id: web, location: p}
      - {type: HelmChart, id: f/a-x}
  - name: during the first install the spec names it
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {targetNamespace: p}
      status: {storageNamespace: a}
    leftBehind:
      - {type: helm/release, id: p-x, location: a}
  - name: a release is suspended
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {suspend: true}
      status: {storageNamespace: a}
    nothingToClean: true
  - name: a release was never begun
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {}
      status: {observedGeneration: -1}
    nothingToClean: true
  - name: an old controller goes by the spec
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2beta1
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {}
    leftBehind:
      - {type: helm/release, id: x, location: a}
  - name: a source has only a cache
    object:
      apiVersion: source.toolkit.fluxcd.io/v1
      kind: GitRepository
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
    nothingToClean: true
  - name: so has an automation
    object:
      apiVersion: image.toolkit.fluxcd.io/v1
      kind: ImageUpdateAutomation
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
    nothingToClean: true
  - name: a kind that is not known proves nothing
    object:
      apiVersion: example.com/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {suspend: true}
  - name: a generator names its artifacts
    object:
      apiVersion: source.extensions.fluxcd.io/v1beta1
      kind: ArtifactGenerator
      metadata: {name: x, namespace: a, finalizers: [source.extensions.fluxcd.io/finalizer]}
      status: {inventory: [{name: web}]}
    leftBehind:
      - {type: ExternalArtifact, id: web, location: a}
  - name: its first apply is under way
    object:
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {prune: true}
      status: {conditions: [{type: Reconciling, status: "True", reason: Progressing}]}
  - name: a release's CRDs are no leak
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {}
      status: {storageNamespace: a, inventory: {entries: [{id: _widgets.example.com_apiextensions.k8s.io_CustomResourceDefinition}]}}
    leftBehind:
      - {type: helm/release, id: x, location: a}
  - name: an old controller deletes a suspended chart
    object:
      apiVersion: helm.toolkit.fluxcd.io/v2beta1
      kind: HelmRelease
      metadata: {name: x, namespace: a, finalizers: [finalizers.fluxcd.io]}
      spec: {suspend: true}
      status: {helmChart: f/a-x}
    leftBehind:
      - {type: helm/release, id: x, location: a}
      - {type: HelmChart, id: f/a-x}

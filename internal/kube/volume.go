package kube

// The kinds of persistent storage.
var (
	Claims  = Kind{Version: "v1", Kind: "PersistentVolumeClaim", Resource: "persistentvolumeclaims", Namespaced: true}
	Volumes = Kind{Version: "v1", Kind: "PersistentVolume", Resource: "persistentvolumes"}
)

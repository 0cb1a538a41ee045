package kube

import "k8s.io/apimachinery/pkg/runtime/schema"

const snapshotByUID = "a snapshot and its content are tied by UID, so a copy would stand for a new snapshot"

var irreplaceable = map[schema.GroupKind]string{
	Secrets.GroupKind():    "the ledger holds no Secret's data, so a crash would lose it",
	Namespaces.GroupKind(): "what is inside it cannot be created again until it has gone",
	CRDs.GroupKind():       "its objects would come back still being deleted",
	{Kind: "Pod"}:          "its containers have been told to stop, and a copy would be another Pod",

	{Group: "resource.k8s.io", Kind: "ResourceClaim"}: "a copy would not have its devices, which another Pod could then be given",

	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}:                  snapshotByUID,
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"}:           snapshotByUID,
	{Group: "groupsnapshot.storage.k8s.io", Kind: "VolumeGroupSnapshot"}:        snapshotByUID,
	{Group: "groupsnapshot.storage.k8s.io", Kind: "VolumeGroupSnapshotContent"}: snapshotByUID,
}

// Irreplaceable says why no copy can take the place of an object of a kind, or is empty.
func Irreplaceable(kind Kind) string {
	if IsView(kind.GroupKind()) {
		return "its kind only shows the objects of another"
	}
	return irreplaceable[kind.GroupKind()]
}

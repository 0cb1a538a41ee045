package view

import (
	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/prevent/pin"
)

// Guarded is an object that the credential guard keeps.
type Guarded struct {
	Object   events.ObjectReference `json:"object"`
	NeededBy []marks.GuardUser      `json:"neededBy"`
}

// GuardedOf describes a guarded object.
func GuardedOf(object *kube.Object) Guarded {
	return Guarded{object.Reference(), NonNil(marks.GuardUsers(object))}
}

// Pin is one holder's pin on a CRD.
type Pin struct {
	CRD string `json:"crd"`
	pin.Pin
}

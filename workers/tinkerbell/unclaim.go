package tinkerbell

import (
	"encoding/json"
	"maps"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

const provisionedAnnotation = "v1alpha1.tinkerbell.org/provisioned"

// hardwarePatch is a merge patch, in which a nil value removes its key.
type hardwarePatch struct {
	Metadata struct {
		Labels      map[string]*string `json:"labels"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Metadata struct {
			State    *string `json:"state,omitempty"`
			Instance struct {
				State *string `json:"state,omitempty"`
			} `json:"instance,omitzero"`
		} `json:"metadata,omitzero"`
		Interfaces []map[string]json.RawMessage `json:"interfaces,omitempty"`
	} `json:"spec,omitzero"`
}

// unclaim removes the owner's labels and whatever says "provisioned". If that
// stayed, the next machine would be Ready on the old disk. The mark is the two
// states up to provider v0.5.2, netboot in v0.5.3, and the annotation since.
func unclaim(server *backend.Object[hardware], oldProvider bool) (hardwarePatch, error) {
	var patch hardwarePatch
	patch.Metadata.Labels = map[string]*string{ownerNameLabel: nil, ownerNamespaceLabel: nil}
	patch.Metadata.Annotations = map[string]*string{provisionedAnnotation: nil}

	spec := server.Fields.Spec
	if spec.Metadata.State == "in_use" {
		patch.Spec.Metadata.State = new("")
	}
	if spec.Metadata.Instance.State == "provisioned" {
		patch.Spec.Metadata.Instance.State = new("")
	}
	// Later providers leave netboot to the Workflow, or to an administrator.
	if _, later := server.Annotations[provisionedAnnotation]; later || !oldProvider {
		return patch, nil
	}
	var err error
	patch.Spec.Interfaces, err = allowNetboot(spec.Interfaces)
	if err != nil {
		return patch, backend.Refuse("read spec.interfaces of %s: %w", server, err)
	}
	return patch, nil
}

// allowNetboot returns the interfaces with netboot turned on. It returns nil if
// one has it on already, since the Hardware is then not marked.
func allowNetboot(interfaces []map[string]json.RawMessage) ([]map[string]json.RawMessage, error) {
	var allowed []map[string]json.RawMessage
	for _, device := range interfaces {
		device = maps.Clone(device)
		allowed = append(allowed, device)
		if device["netboot"] == nil {
			continue
		}
		var netboot map[string]json.RawMessage
		err := json.Unmarshal(device["netboot"], &netboot)
		if err != nil || string(netboot["allowPXE"]) == "true" {
			return nil, err
		}
		if netboot == nil {
			continue
		}
		netboot["allowPXE"] = json.RawMessage("true")
		device["netboot"], err = json.Marshal(netboot)
		if err != nil {
			return nil, err
		}
	}
	return allowed, nil
}

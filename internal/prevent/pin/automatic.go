package pin

import (
	"context"
	"encoding/json"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// keptBy lists, as JSON, the guards that want the automatic pin.
const keptBy = "lastrites.dev/pin-kept-by"

var automatic = Pin{Holder: Instances, annotation: prefix + Instances}

// Keepers reports whether a CRD has the guards' automatic pin, and who is known to want it.
func Keepers(crd *kube.Object) (keepers []marks.Keeper, pinned bool) {
	if !automatic.Has(crd) {
		return nil, false
	}
	// A spoilt list leaves a pin that any guard removes from an empty CRD.
	_ = json.Unmarshal([]byte(crd.Annotations[keptBy]), &keepers)
	return keepers, true
}

// SetKeepers sets the automatic pin, or with no keepers removes it, unless the
// CRD has changed since it was read. It does not check that anything enforces it.
func SetKeepers(ctx context.Context, client *kube.Client, crd *kube.Object, keepers []marks.Keeper) error {
	annotations := map[string]*string{automatic.annotation: nil, keptBy: nil}
	if len(keepers) > 0 {
		listed, err := json.Marshal(keepers)
		if err != nil {
			return err
		}
		annotations[automatic.annotation] = new(automatic.value())
		annotations[keptBy] = new(string(listed))
	}
	_, err := annotate(ctx, client, crd, crd.ResourceVersion, annotations)
	return err
}

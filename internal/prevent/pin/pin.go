// Package pin keeps a CRD from being deleted while somebody needs it. A pin is
// an annotation, and an admission policy inside the API server enforces it.
package pin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/safetext"
)

const (
	// prefix starts each holder's own annotation, so holders never conflict.
	prefix = "pin.lastrites.dev/"
	// Override makes the admission policy ignore a CRD's pins.
	Override = "lastrites.dev/ignore-pins"
	// Instances is the holder of the guard's own pin.
	Instances = "its-objects"

	forever   = "forever"
	maxHolder = 200
)

// Pin is one holder's claim.
type Pin struct {
	Holder string `json:"holder"`
	// Expires is zero for never, and where it cannot be read.
	Expires time.Time `json:"expires,omitzero"`

	annotation string
}

// Expired reports whether the guard may remove the pin.
func (p Pin) Expired() bool { return !p.Expires.IsZero() && time.Now().After(p.Expires) }

func (p Pin) String() string {
	if p.Expires.IsZero() {
		return p.Holder
	}
	return p.Holder + " (until " + p.Expires.UTC().Format(time.RFC3339) + ")"
}

var notInAName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// New checks a holder's name. One that cannot be an annotation's, such as an
// e-mail address, is spelt out in the value.
func New(holder string, expires time.Time) (Pin, error) {
	if strings.TrimSpace(holder) == "" || len(holder) > maxHolder || safetext.Line(holder) != holder {
		return Pin{}, fmt.Errorf("--by takes a name of up to %d bytes, with no line break or invisible character", maxHolder)
	}
	p := Pin{Holder: holder, Expires: expires, annotation: prefix + holder}
	if len(validation.IsQualifiedName(p.annotation)) > 0 {
		slug := fmt.Sprintf("%.50s-%.5x", notInAName.ReplaceAllString(holder, "-"), sha256.Sum256([]byte(holder)))
		p.annotation = prefix + strings.TrimLeft(slug, "-")
	}
	return p, nil
}

func (p Pin) value() string {
	value := forever
	if !p.Expires.IsZero() {
		value = p.Expires.UTC().Format(time.RFC3339)
	}
	if p.annotation != prefix+p.Holder {
		value += " by " + p.Holder
	}
	return value
}

// On lists a CRD's pins by holder.
func On(crd *kube.Object) (pins []Pin) {
	for annotation, value := range crd.Annotations {
		if name, ours := strings.CutPrefix(annotation, prefix); ours {
			expiry, holder, _ := strings.Cut(value, " by ")
			expires, _ := time.Parse(time.RFC3339, strings.TrimSpace(expiry))
			pins = append(pins, Pin{Holder: cmp.Or(holder, name), Expires: expires, annotation: annotation})
		}
	}
	slices.SortFunc(pins, func(a, b Pin) int { return cmp.Compare(a.Holder, b.Holder) })
	return pins
}

// Concerns reports whether an annotation is about pins.
func Concerns(annotation string) bool {
	return strings.HasPrefix(annotation, prefix) || annotation == keptBy
}

// Has reports whether p's holder has a pin on a CRD.
func (p Pin) Has(crd *kube.Object) bool {
	_, has := crd.Annotations[p.annotation]
	return has
}

// annotate changes annotations; nil removes one. The precondition may be nil.
func annotate(
	ctx context.Context, client *kube.Client, crd *kube.Object, only *kube.Precondition, annotations map[string]*string,
) (*kube.Object, error) {
	body, err := client.MergePatch(ctx, crd, kube.MetadataPatch{Precondition: only, Annotations: annotations}.Alone())
	if err != nil {
		return nil, err
	}
	return kube.NewObject(kube.CRDs, body)
}

// Add sets or renews a person's pin, lifts any override, and proves that the
// CRD cannot be deleted now. If it fails it leaves no new pin.
func Add(ctx context.Context, client *kube.Client, name string, p Pin) error {
	if p.Holder == Instances {
		return fmt.Errorf("the name %s is the guard's own", Instances)
	}
	crd, err := client.Get(ctx, kube.CRDs, "", name)
	if err != nil {
		return err
	}
	tooLate := fmt.Errorf("%s is already being deleted, and a pin cannot stop that", crd)
	if crd.Terminating() {
		return tooLate
	}
	if err := installed(ctx, client); errors.Is(err, ErrNoPolicy) {
		return err
	}
	pinned, err := annotate(ctx, client, crd, nil, map[string]*string{p.annotation: new(p.value()), Override: nil})
	if err != nil {
		return err
	}
	err = tooLate
	if !pinned.Terminating() {
		err = enforced(ctx, client, pinned)
	}
	if err != nil && !p.Has(crd) {
		_, _ = Remove(context.WithoutCancel(ctx), client, pinned, p)
	}
	return err
}

// Remove takes away one holder's pin, and returns the CRD.
func Remove(ctx context.Context, client *kube.Client, crd *kube.Object, p Pin) (*kube.Object, error) {
	return annotate(ctx, client, crd, nil, map[string]*string{p.annotation: nil})
}

// Prune removes the pins that have lapsed, unless the CRD has changed since it
// was read, as it has if one was renewed. It returns the CRD.
func Prune(ctx context.Context, client *kube.Client, crd *kube.Object, lapsed func(Pin) bool) (*kube.Object, error) {
	removals := map[string]*string{}
	for _, p := range On(crd) {
		if lapsed(p) {
			removals[p.annotation] = nil
		}
	}
	if _, removed := removals[automatic.annotation]; removed {
		removals[keptBy] = nil
	}
	if len(removals) == 0 {
		return crd, nil
	}
	return annotate(ctx, client, crd, new(crd.Unchanged()), removals)
}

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
	_, err := annotate(ctx, client, crd, new(crd.Unchanged()), annotations)
	return err
}

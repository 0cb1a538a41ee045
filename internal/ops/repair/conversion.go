package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

type conversion struct {
	Strategy string `json:"strategy"`
	// Webhook keeps its fields as they came, known to us or not.
	Webhook map[string]any `json:"webhook"`
}

const noConversion = "None"

type conversionSpec struct {
	Conversion conversion `json:"conversion"`
}

// conversionPatch reads a CRD's conversion, and is the patch that sets it.
type conversionPatch struct {
	Metadata kube.MetadataPatch `json:"metadata"`
	Spec     conversionSpec     `json:"spec"`
}

var switchedOff = conversionSpec{conversion{Strategy: noConversion}}

func conversionOf(crd json.RawMessage) (conversion, error) {
	var read conversionPatch
	err := json.Unmarshal(crd, &read)
	return read.Spec.Conversion, err
}

// Unconverted switches off a CRD's dead conversion webhook, behind an admission
// policy that lets only the deletion of the planned objects write the kind.
func Unconverted(crd *kube.Object, planned []*kube.Object) *Repair {
	return &Repair{
		Kind: SuspendConversion, Object: crd,
		Summary: fmt.Sprintf("Switch off the dead conversion webhook of %s, then switch it on again", crd),
		Risk:    "Meanwhile the kind is served unconverted, and a temporary admission policy refuses every write that is not part of this plan.",
		prepare: func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act, m mark) (func() error, error) {
			original, err := conversionOf(current.Body)
			if err != nil {
				return nil, err
			}
			if original.Strategy == noConversion {
				return nil, fmt.Errorf("%s no longer has a conversion webhook", current)
			}
			f := newFence(current, planned, m)
			if err := f.check(ctx, client); err != nil {
				return nil, fmt.Errorf("other writes cannot be blocked while conversion is off: %w", err)
			}
			act.Message += fmt.Sprintf("; %s %s and its binding block other writes meanwhile", kube.AdmissionPolicies.Kind, f.policy.Name)
			act.Change = encoded(conversionPatch{kube.MetadataPatch{Precondition: new(current.Unchanged())}, switchedOff})
			m.Conversion = &original
			return func() error {
				if err := f.raise(ctx, client); err != nil {
					return fmt.Errorf("other writes cannot be blocked while conversion is off: %w", err)
				}
				return retry.RetryOnConflict(retry.DefaultBackoff, func() error { return suspendConversion(ctx, client, current, m) })
			}, nil
		},
	}
}

// suspendConversion reads the CRD again, as its status may have changed while the fence went up.
func suspendConversion(ctx context.Context, client *kube.Client, recorded *kube.Object, m mark) error {
	crd, err := client.Get(ctx, kube.CRDs, "", recorded.Name)
	if err != nil {
		return err
	}
	if crd.UID != recorded.UID || crd.Generation != recorded.Generation {
		return fmt.Errorf("%s has been changed meanwhile", crd)
	}
	return patch(ctx, client, crd, conversionPatch{m.setOn(crd), switchedOff})
}

// endSuspension keeps the fence up for as long as conversion is off.
func endSuspension(ctx context.Context, rp *Repairer, crd *kube.Object, act *ledger.Act) (note string, err error) {
	note = objectGone
	if crd != nil {
		note, err = resumeConversion(ctx, rp.client, crd, act)
		if err != nil {
			return "", err
		}
	}
	return note, removeFence(ctx, rp.client, fenceName(act.ID))
}

func resumeConversion(ctx context.Context, client *kube.Client, crd *kube.Object, act *ledger.Act) (string, error) {
	now, err := conversionOf(crd.Body)
	if err != nil {
		return "", err
	}
	original, err := originalConversion(crd, act)
	if err != nil {
		return "", err
	}
	if now.Strategy != noConversion || original.Strategy == noConversion {
		return "conversion was left as it is", unmark(ctx, client, crd, act.ID)
	}

	note := "conversion was switched on again"
	err = patch(ctx, client, crd, conversionPatch{unmarking(crd, act.ID), conversionSpec{original}})
	// Since 1.31 a placeholder such as Cg== may stay in a CRD, but not be put into one.
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "caBundle") {
		note += ", without its caBundle, which the API server no longer accepts"
		unstructured.RemoveNestedField(original.Webhook, "clientConfig", "caBundle")
		err = patch(ctx, client, crd, conversionPatch{unmarking(crd, act.ID), conversionSpec{original}})
	}
	if err != nil {
		return "", err
	}
	time.Sleep(spreadTime)
	return note, nil
}

func originalConversion(crd *kube.Object, act *ledger.Act) (conversion, error) {
	if m, _ := markOn(crd, act.ID); m.Conversion != nil {
		return *m.Conversion, nil
	}
	if act.Snapshot == nil {
		return switchedOff.Conversion, nil
	}
	return conversionOf(act.Snapshot)
}

package repair

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ledger"
)

// conversionPatch reads a CRD's conversion, and is the patch that sets it.
type conversionPatch struct {
	Metadata kube.Precondition `json:"metadata"`
	Spec     struct {
		Conversion conversion `json:"conversion"`
	} `json:"spec"`
}

type conversion struct {
	Strategy string          `json:"strategy"`
	Webhook  json.RawMessage `json:"webhook"`
}

const noConversion = "None"

// Unconverted switches off a CRD's dead conversion webhook.
func Unconverted(crd *kube.Object) *Repair {
	return &Repair{
		Kind: SuspendConversion, Object: crd,
		Summary: fmt.Sprintf("Switch off the dead conversion webhook of %s, then switch it on again", crd),
		Risk:    "Meanwhile every object of the kind is served unconverted, and one that somebody writes can lose fields.",
		prepare: func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act) (func() error, error) {
			var patch conversionPatch
			if err := current.Decode(&patch); err != nil {
				return nil, err
			}
			if patch.Spec.Conversion.Strategy == noConversion {
				return nil, fmt.Errorf("%s no longer has a conversion webhook", current)
			}
			patch.Spec.Conversion = conversion{Strategy: noConversion}
			return patching(ctx, client, current, act, patch)
		},
	}
}

func resumeConversion(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act) (string, error) {
	var patch, original conversionPatch
	if err := current.Decode(&patch); err != nil || patch.Spec.Conversion.Strategy != noConversion {
		return "conversion was on already, and was left as it is", err
	}
	if err := json.Unmarshal(act.Snapshot, &original); err != nil {
		return "", err
	}
	patch.Spec = original.Spec
	_, err := client.MergePatch(ctx, current, patch)
	return "conversion was switched on again", err
}

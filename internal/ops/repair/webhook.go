package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// valuesPerExpression keeps a list of UIDs or names under CEL's limit on length.
const valuesPerExpression = 1500

// Bypass exempts some objects, by UID, from the named webhooks of one
// configuration. Every other request still reaches them.
func Bypass(configuration *kube.Object, webhooks []string, objects []*kube.Object) *Repair {
	uids := make([]string, len(objects))
	for i, object := range objects {
		uids[i] = string(object.UID)
	}
	whom := objects[0].String()
	if len(objects) > 1 {
		whom = fmt.Sprintf("%d objects of this plan", len(objects))
	}
	return &Repair{
		Kind: BypassWebhook, Object: configuration,
		Summary: fmt.Sprintf("Bypass the dead webhook %s of %s for %s, then restore it", strings.Join(webhooks, ", "), configuration, whom),
		Risk:    "Whatever the webhook would have checked or done for them is skipped.",
		prepare: func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act, m mark) (func() error, error) {
			exemptions := exempting(uids, act)
			bypass, err := withConditions(current, m.setOn(current), func(webhook string, has conditions) conditions {
				if !slices.Contains(webhooks, webhook) {
					return has
				}
				return append(has, exemptions...)
			})
			// The act gets no Change: with many objects that is too large for one record, and the summary says it all.
			return func() error { return patch(ctx, client, current, bypass) }, err
		},
	}
}

func conditionPrefix(act *ledger.Act) string { return "lastrites.dev/bypass-" + act.ID }

func exempting(uids []string, act *ledger.Act) (exemptions conditions) {
	for some := range slices.Chunk(uids, valuesPerExpression) {
		exemptions = append(exemptions, admissionv1.MatchCondition{
			Name: fmt.Sprintf("%s-%d", conditionPrefix(act), len(exemptions)),
			// A JSON list of strings is a CEL list.
			Expression: fmt.Sprintf("oldObject == null || !(oldObject.metadata.uid in %s)", encoded(some)),
		})
	}
	return exemptions
}

// endBypass takes out the act's own conditions, and keeps anyone else's edits.
func endBypass(ctx context.Context, rp *Repairer, current *kube.Object, act *ledger.Act) (string, error) {
	if current == nil {
		return objectGone, nil
	}
	restored, err := withConditions(current, unmarking(current, act.ID), func(_ string, has conditions) conditions {
		return slices.DeleteFunc(has, func(c admissionv1.MatchCondition) bool { return strings.HasPrefix(c.Name, conditionPrefix(act)) })
	})
	if err != nil {
		return "", err
	}
	return "the webhook was restored", patch(ctx, rp.client, current, restored)
}

// webhooksPatch keeps each webhook's other fields as they came, known to us or not.
type webhooksPatch struct {
	Metadata kube.MetadataPatch           `json:"metadata"`
	Webhooks []map[string]json.RawMessage `json:"webhooks"`
}

type conditions = []admissionv1.MatchCondition

func withConditions(
	configuration *kube.Object, metadata kube.MetadataPatch, edit func(webhook string, has conditions) conditions,
) (*webhooksPatch, error) {
	var typed admissionv1.ValidatingWebhookConfiguration
	var edited webhooksPatch
	if err := cmp.Or(configuration.Decode(&typed), configuration.Decode(&edited)); err != nil {
		return nil, err
	}
	edited.Metadata = metadata
	for i, webhook := range typed.Webhooks {
		edited.Webhooks[i]["matchConditions"] = encoded(edit(webhook.Name, webhook.MatchConditions))
	}
	return &edited, nil
}

package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// valuesPerExpression keeps a list of UIDs or names under CEL's limit on length.
const valuesPerExpression = 1500

// Bypass exempts some objects, by UID, from the named webhooks of one
// configuration. Every other request still reaches them.
func Bypass(configuration *kube.Object, webhooks []string, objects []*kube.Object) *Repair {
	uids := make([]types.UID, len(objects))
	for i, object := range objects {
		uids[i] = object.UID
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
			exemptions, err := exempting(uids, act)
			if err != nil {
				return nil, err
			}
			patch, err := withConditions(current, func(webhook string, conditions []admissionv1.MatchCondition) []admissionv1.MatchCondition {
				if !slices.Contains(webhooks, webhook) {
					return conditions
				}
				return append(conditions, exemptions...)
			})
			if err != nil {
				return nil, err
			}
			patch.Metadata, err = m.setOn(current)
			if err != nil {
				return nil, err
			}
			write, err := patching(ctx, client, current, act, patch)
			// With many objects the patch is too large for one record, and the summary says it all.
			act.Change = nil
			return write, err
		},
	}
}

func conditionPrefix(act *ledger.Act) string { return "lastrites.dev/bypass-" + act.ID }

func exempting(uids []types.UID, act *ledger.Act) (conditions []admissionv1.MatchCondition, err error) {
	for some := range slices.Chunk(uids, valuesPerExpression) {
		// A JSON list of strings is a CEL list.
		list, err := json.Marshal(some)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, admissionv1.MatchCondition{
			Name:       fmt.Sprintf("%s-%d", conditionPrefix(act), len(conditions)),
			Expression: fmt.Sprintf("oldObject == null || !(oldObject.metadata.uid in %s)", list),
		})
	}
	return conditions, nil
}

// endBypass takes out the act's own conditions, and keeps anyone else's edits.
func endBypass(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act) (string, error) {
	if current == nil {
		return objectGone, nil
	}
	patch, err := withConditions(current, func(_ string, conditions []admissionv1.MatchCondition) []admissionv1.MatchCondition {
		return slices.DeleteFunc(conditions, func(c admissionv1.MatchCondition) bool { return strings.HasPrefix(c.Name, conditionPrefix(act)) })
	})
	if err != nil {
		return "", err
	}
	patch.Metadata = unmarking(current, act.ID)
	_, err = client.MergePatch(ctx, current, patch)
	return "the webhook was restored", err
}

// webhooksPatch keeps each webhook's other fields as they came, known to us or not.
type webhooksPatch struct {
	Metadata marking                      `json:"metadata"`
	Webhooks []map[string]json.RawMessage `json:"webhooks"`
}

type conditionsEdit func(webhook string, conditions []admissionv1.MatchCondition) []admissionv1.MatchCondition

func withConditions(configuration *kube.Object, edit conditionsEdit) (patch webhooksPatch, err error) {
	var typed admissionv1.ValidatingWebhookConfiguration
	if err := configuration.Decode(&typed); err != nil {
		return patch, err
	}
	if err := configuration.Decode(&patch); err != nil {
		return patch, err
	}
	for i, webhook := range typed.Webhooks {
		patch.Webhooks[i]["matchConditions"], err = json.Marshal(edit(webhook.Name, webhook.MatchConditions))
		if err != nil {
			return patch, err
		}
	}
	return patch, nil
}

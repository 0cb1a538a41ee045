package terraform

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// filesProvider keeps its resources on the disk of the Pod that applied, so no later run finds them.
const filesProvider = "local"

// planEvent is a line of plan -json.
type planEvent struct {
	Type string `json:"type"`
	Hook struct {
		Resource plannedResource `json:"resource"`
	} `json:"hook"`
	Change struct {
		Resource plannedResource `json:"resource"`
	} `json:"change"`
}

type plannedResource struct {
	Address  string `json:"resource"`
	Provider string `json:"implied_provider"`
}

func (r plannedResource) managed() bool { return !strings.HasPrefix(r.Address, "data.") }

// missingFromPlan says what a destroy's refresh found nothing of, or is empty.
// It goes by provider, since one that needs no login always finds its own.
// destroy.sh does the same for a Job.
func missingFromPlan(output []byte) string {
	sought, found := map[string]bool{}, map[string]bool{}
	for line := range bytes.Lines(output) {
		var event planEvent
		switch {
		case json.Unmarshal(line, &event) != nil:
		case event.Type == "refresh_start" && event.Hook.Resource.managed():
			sought[event.Hook.Resource.Provider] = true
		case event.Type == "planned_change" && event.Change.Resource.managed():
			found[event.Change.Resource.Provider] = true
		}
	}
	if len(sought)+len(found) == 0 {
		return "its resources"
	}
	for _, provider := range slices.Sorted(maps.Keys(sought)) {
		if !found[provider] && provider != filesProvider {
			return "its " + provider + " resources"
		}
	}
	return ""
}

// checkLogin refuses a destroy that would succeed by finding nothing.
func (c *cleanup) checkLogin(ctx context.Context, local *localRun) error {
	var output bytes.Buffer
	if _, err := local.tf.PlanJSON(ctx, &output, tfexec.Destroy(true)); err != nil {
		// Only a plain plan gives its errors as text.
		_, plain := local.tf.Plan(ctx, tfexec.Destroy(true))
		return local.explain(ctx, "plan", cmp.Or(plain, err))
	}
	if missing := missingFromPlan(output.Bytes()); missing != "" {
		return c.foundNothing(errors.New("a refresh found none of " + local.scrub(missing)))
	}
	return nil
}

func (c *cleanup) foundNothing(what error) error {
	return backend.Refuse("%s was left as it is: %w, as happens with a login to another account or region. "+
		"Mend the login and replay; if they are really gone, refresh the state yourself first", c.where, what)
}

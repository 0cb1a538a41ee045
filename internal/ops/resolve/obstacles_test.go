package resolve

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

func TestEveryRootCauseIsHandled(t *testing.T) {
	for reason, traits := range diagnose.Reasons() {
		_, hasRepair := repairKinds[reason]
		assert.Equal(t, traits.Handling == diagnose.Repairable, hasRepair, "%s is in repairKinds if, and only if, it is Repairable", reason)

		cause := &diagnose.Cause{RootCause: diagnose.RootCause{Reason: reason}, Traits: traits}
		_, stays := new(Session).obstaclesOf(&diagnose.Node{Object: &kube.Object{}, Causes: []*diagnose.Cause{cause}}, false)
		assert.NotContains(t, stays, "does not know", "obstaclesOf needs a case for the handling of %s", reason)
		assert.Equal(t, traits.Handling <= diagnose.Repairable, stays != "", "%s without --repair", reason)
	}
}

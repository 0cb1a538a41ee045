package task

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnApprovalDoesNotOutlastAnotherRuleThatAsksForNone(t *testing.T) {
	approved := &Task{HandlerKey: "key", Approval: Approval{Of: Cleanup, Rule: "a", Granted: true}}
	approved.Adopt("a", "http", "key")
	require.NoError(t, approved.AskApproval(Cleanup, "a", time.Now()))
	approved.Adopt("b", "http", "key")
	approved.Adopt("a", "http", "key")
	assert.Error(t, approved.AskApproval(Cleanup, "a", time.Now()))
}

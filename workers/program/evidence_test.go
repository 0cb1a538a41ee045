//go:build unix

package program_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
)

func TestAWebPageOrAContradictionVoidsExitCodeZero(t *testing.T) {
	for script, want := range map[string]remotetest.Want{
		`echo '{"outcome":"pending","resources":["b"]}'`:             {Outcome: workers.Pending},
		`echo '{"outcome":"refused","message":"held"}'; echo hm >&2`: {Reason: workers.Refused, Terminal: true, Text: "held"},
		`echo working; echo '{"outcome":"retry"}'`:                   {Reason: workers.CleanupFailed},
		`seq 100000; echo '{"outcome":"pending"}'`:                   {Outcome: workers.Pending},
		`echo calling; echo '<html><body>Sign in</body></html>'`:     {Reason: workers.CleanupFailed, Text: "a web page"},
		`printf '{"outcome":"%s"}\n' pending cleaned`:                {Outcome: workers.Cleaned},
	} {
		t.Run(script, func(t *testing.T) {
			result, err := run(t.Context(), t, remotetest.Request(""), "sh", "-c", script)
			want.Assert(t, result, err)
			assert.Empty(t, result.Deleted)
		})
	}
}

func TestAProgramMayNameAResourceByNumber(t *testing.T) {
	result, err := run(t.Context(), t, remotetest.Request(""), "echo", `{"resources":[{"type":"server","id":42}]}`)
	require.NoError(t, err)
	assert.Equal(t, []workers.Resource{{Type: "server", ID: "42"}}, result.Deleted)
}

package noaws_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryTestThatHasTheSDKIsKeptFromAWS(t *testing.T) {
	const sdk, guard = "github.com/aws/aws-sdk-go-v2/config", "github.com/lastrites/lastrites/internal/testenv/noaws"
	const format = `{{.ImportPath}} {{join .Deps " "}}`
	list := exec.CommandContext(t.Context(), "go", "list", "-test", "-tags=e2e,bench,mutants", "-f", format, "./...")
	list.Dir = "../../.."
	out, err := list.Output()
	require.NoError(t, err)

	withSDK := 0
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		if strings.HasSuffix(words[0], ".test") && slices.Contains(words, sdk) {
			withSDK++
			assert.True(t, slices.Contains(words, guard), "a test file of %s needs: import _ %q", words[0], guard)
		}
	}
	assert.NotZero(t, withSDK)
}

package workers_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every custom handler and subscriber compiles these packages.
func TestThePublicPackagesStaySmall(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "./workertest", "../events").Output()
	require.NoError(t, err)
	dependencies := strings.Fields(string(listed))
	require.Contains(t, dependencies, "github.com/nats-io/nats.go")
	for _, dependency := range dependencies {
		assert.NotRegexp(t, `k8s\.io/|/nats-server|/cel-go|gophercloud|hashicorp`, dependency)
	}
}

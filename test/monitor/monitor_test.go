// Package monitor_test checks metrics and notifications against a real
// Prometheus and a real Alertmanager.
package monitor_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	reported = `{name: reported, match: {finalizers: [example.com/cleanup]}, after: 0s}`
	stripped = `{name: stripped, match: {finalizers: [example.com/stripped]}, after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}}`
)

func newStage(t *testing.T) *scenario.Stage {
	t.Parallel()
	return scenario.NewStage(t, testenv.SharedCluster(t))
}

func policyOf(rules string) string {
	return `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {budget: {strips: 1}, rules: [` + rules + `]}}`
}

func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	path, err := controlplane.Tool(name)
	require.NoError(t, err)
	cmd := exec.Command(path, args...)
	controlplane.DieWithParent(cmd)
	return cmd
}

// serve starts Prometheus or Alertmanager, and returns its URL.
func serve(t *testing.T, name, config string, flags func(dir string) []string) string {
	dir := t.TempDir()
	ports, err := controlplane.FreePorts(1)
	require.NoError(t, err)
	address, path := "127.0.0.1:"+ports[0], filepath.Join(dir, "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	cmd := tool(t, name, append(flags(dir), "--config.file="+path, "--web.listen-address="+address)...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.NoError(ct, get("http://"+address+"/-/ready", nil)) })
	return "http://" + address
}

func get(url string, into any) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	} else if into == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(into)
}

package resolve_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

func (tr *transcript) await(t *testing.T, text string) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, tr.String(), text) })
}

// running is a resolve whose cleanup is pending, with news each time, until it is let finish.
type running struct {
	*os.Process
	wait   func() error
	finish *atomic.Bool
}

func (o operator) start(target *kube.Object, flags string, output io.Writer) running {
	var calls atomic.Int32
	finish := &atomic.Bool{}
	policy := o.policy(func(w http.ResponseWriter, _ *http.Request) {
		if finish.Load() {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusAccepted)
		_, _ = fmt.Fprintf(w, `{"outcome": "pending", "message": "poll %d"}`, calls.Add(1))
	}, "")
	cmd := o.Kube.Command(o.t, o.args(target, policy+" --yes "+flags)...)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(o.t, cmd.Start())
	o.t.Cleanup(func() { _ = cmd.Process.Kill() })
	return running{cmd.Process, cmd.Wait, finish}
}

// pending starts a resolve, and returns once its cleanup has begun.
func (o operator) pending(target *kube.Object, flags string) (running, *transcript) {
	output := &transcript{}
	o.t.Cleanup(func() { o.t.Log(output) })
	command := o.start(target, flags, output)
	output.await(o.t, "cleaning ")
	return command, output
}

// assertRestored also finds what a repair has left in the metadata.
func (o operator) assertRestored(before *kube.Object) {
	o.t.Helper()
	o.assertUntouched(before)
	after := o.Kube.Get(o.t, before)
	assert.Equal(o.t, before.Labels, after.Labels)
	assert.Equal(o.t, before.Annotations, after.Annotations)
}

func TestARepairIsUndoneWhenTheTerminalCloses(t *testing.T) {
	// Under nohup the command would inherit an ignored SIGHUP, unless this process catches it.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	o := newOperator(t)
	stuck, hook := o.behindADeadWebhook()
	command, output := o.pending(stuck, "--repair")
	require.NoError(t, command.Signal(syscall.SIGHUP))
	require.NoError(t, command.Signal(syscall.SIGHUP))
	require.Error(t, command.wait())
	assert.Contains(t, output.String(), "the webhook was restored")
	o.assertRestored(hook)
}

func TestARepairIsUndoneWhenTheReaderQuits(t *testing.T) {
	o := newOperator(t)
	stuck, hook := o.behindADeadWebhook()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	command := o.start(stuck, "--repair --timeout 2m", writer)
	require.NoError(t, writer.Close())
	for lines := bufio.NewScanner(reader); !strings.HasPrefix(lines.Text(), "cleaning "); {
		require.True(t, lines.Scan())
	}
	require.NoError(t, reader.Close())

	require.EqualError(t, command.wait(), "exit status 1")
	o.assertRestored(hook)
	assert.Equal(t, []string{"Repair BypassWebhook " + hook.Name + " Done"}, o.acts())
}

func testOutageDuringCleanup(o operator) {
	t := o.t
	stuck := o.Stuck("stuck", scenario.Finalizer)
	command, output := o.pending(stuck, "")
	require.NoError(t, o.Kube.Plane.RestartAPIServer(t.Context(), func() { output.await(t, "still trying") }))
	command.finish.Store(true)
	require.NoError(t, command.wait())
	o.assertGone(stuck)
}

func testOutageDuringUndo(o operator) {
	t := o.t
	c := scenario.DeadConversion(o.Stage)
	crd := o.Kube.Get(t, c.Bystanders[1])
	command, output := o.pending(c.Target, "--repair")
	require.NoError(t, o.Kube.Plane.RestartAPIServer(t.Context(), func() {
		require.NoError(t, command.Signal(os.Interrupt))
		output.await(t, "undo repair")
	}))
	require.Error(t, command.wait())
	o.assertRestored(crd)
	o.assertNoAdmissionPolicy()
	assert.Equal(t, []string{"Repair SuspendConversion " + crd.Name + " Done"}, o.acts())
}

func testRepairOfALostStore(o operator) {
	t := o.t
	c := scenario.DeadConversion(o.Stage)
	crd := o.Kube.Get(t, c.Bystanders[1])
	stuck, hook := o.behindADeadWebhook()
	kill(t, o.midRepair(stuck), os.Kill)
	o.dir = t.TempDir()
	command, _ := o.pending(c.Target, "--repair --timeout 15s")
	require.NoError(t, command.Kill())
	require.Error(t, command.wait())

	service := o.Kube.Serve(t, "", "-n", o.Namespace.Name, "--include-groups", "core")
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, service.Log(), "is in force on ValidatingWebhookConfiguration "+hook.Name)
	})
	service.Stop(t)

	o.dir = t.TempDir()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, o.resolve(stuck, "--dry-run").Stderr, "its command has ended")
	})
	out := o.resolve(stuck, "--yes "+o.secretPath(kube.CRDs, "spec.versions"))
	assert.Contains(t, o.exported(), "storedVersions")
	assert.NotContains(t, o.exported(), "openAPIV3Schema")
	o.assertRestored(crd)
	o.assertNoAdmissionPolicy()
	assert.Equal(t, []string{"Repair SuspendConversion " + crd.Name + " Done"}, o.acts())
	assert.Contains(t, out.Stderr, "is in force on ValidatingWebhookConfiguration "+hook.Name)
	assert.Contains(t, string(o.Kube.Get(t, hook).Body), string(stuck.UID), "a command that has time left may be alive")
	o.Kube.Delete(t, hook)
}

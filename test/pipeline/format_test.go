package pipeline_test

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/task"
)

var keepStore = flag.Bool("keep-store", false, "add a store of today's format to testdata; never replace one that was released")

// keptStore is what the version that wrote a store printed from it.
type keptStore struct {
	Cluster string
	Written time.Time
	// Outputs has each command's JSON values.
	Outputs map[string][]any
}

var readingCommands = []string{"tasks list -o json", "dlq list -o json", "orphans list -o json", "ledger export", "events -o json"}

func (b bench) readStore(dir, cluster string) map[string][]any {
	outputs := map[string][]any{}
	for _, command := range readingCommands {
		out := b.Lastrites(b.t, append(strings.Fields(command), "--data-dir", dir, "--cluster-id", cluster)...)
		require.Zero(b.t, out.ExitCode, out.Stderr)
		for values := json.NewDecoder(strings.NewReader(out.Stdout)); values.More(); {
			var value any
			require.NoError(b.t, values.Decode(&value))
			outputs[command] = append(outputs[command], value)
		}
	}
	return outputs
}

func TestEveryReleasedStoreOpensWhole(t *testing.T) {
	b := newBench(t)
	if *keepStore {
		b.writeKeptStore(fmt.Sprintf("testdata/store-%d", store.Format))
	}
	archives, err := filepath.Glob("testdata/store-*.zip")
	require.NoError(t, err)
	require.Len(t, archives, store.Format)
	for _, path := range archives {
		var kept keptStore
		text, err := os.ReadFile(strings.TrimSuffix(path, ".zip") + ".json")
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &kept))
		archive, err := zip.OpenReader(path)
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, archive))
		require.NoError(t, archive.Close())

		for command, now := range b.readStore(dir, kept.Cluster) {
			require.NotEmpty(t, kept.Outputs[command], command)
			assertKeeps(t, kept.Outputs[command], now, command)
			delete(kept.Outputs, command)
		}
		assert.Empty(t, kept.Outputs, "these print nothing now")

		records, err := store.Open(t.Context(), store.Options{DataDir: dir, Service: true})
		require.NoError(t, err)
		err = budget.New(records, kept.Cluster, func() time.Time { return kept.Written }).
			Charge(t.Context(), budget.Limit{Policy: "p", Of: "strips", Count: 1, Per: time.Hour}, "another")
		assert.IsType(t, &task.Wait{}, err, "the budget has forgotten its strip")
		records.Close()
	}
}

// assertKeeps lets a later version add fields, and nothing else.
func assertKeeps(t *testing.T, was, is any, path string) {
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, is, path)
		for name, value := range was {
			assertKeeps(t, value, is.(map[string]any)[name], path+"."+name)
		}
	case []any:
		require.Len(t, is, len(was), path)
		for i, value := range was {
			assertKeeps(t, value, is.([]any)[i], fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		assert.Equal(t, was, is, path)
	}
}

// writeKeptStore makes every kind of record.
func (b bench) writeKeptStore(path string) {
	t := b.t
	policy := b.backend(func(w http.ResponseWriter, request *http.Request) {
		var e struct {
			Data struct{ Object struct{ Name string } }
		}
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&e))
		if status := map[string]int{"stripped": 409, "dead": 500, "discarded": 500}[e.Data.Object.Name]; status != 0 {
			http.Error(w, "it cannot be done", status)
		}
	})
	policy = strings.Replace(policy, "after: 0s", "after: 0s, onDeadLetter: {action: Strip, reasons: [Refused]}", 1)
	service := b.run(policy, "--event-retention", "0")
	large := b.Patch(t, b.widget("large"), "{spec: {text: %s}}", strings.Repeat("x", 33<<10))
	b.Delete(t, large)
	b.AwaitGone(t, large, b.stuck("released"), b.stuck("stripped"))
	service.AwaitTask(t, b.stuck("held", "annotations: {lastrites.dev/hold: audit}"), "Waiting", "Held")
	service.AwaitDeadLetter(t, b.stuck("dead"))
	service.Must(t, "dlq", "discard", service.AwaitDeadLetter(t, b.stuck("discarded")).ID)
	service.Stop(t)

	cluster, err := b.Client.ClusterID(t.Context())
	require.NoError(t, err)
	text, err := json.MarshalIndent(keptStore{cluster, time.Now(), b.readStore(service.DataDir, cluster)}, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".json", text, 0o644))
	require.NoError(t, os.RemoveAll(filepath.Join(service.DataDir, "private")))
	file, err := os.Create(path + ".zip")
	require.NoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(service.DataDir)))
	require.NoError(t, archive.Close())
}

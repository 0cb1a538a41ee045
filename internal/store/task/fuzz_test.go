package task

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

var sample = Target{Kind: kube.Secrets, Namespace: "n", Name: "a", UID: "u", Finalizer: "example.com/cleanup"}

// Whatever is stored, a task that passes as sound is safe to build a request from.
func FuzzRecord(f *testing.F) {
	sound, err := json.Marshal(New(sample, time.Unix(0, 0)))
	require.NoError(f, err)
	for _, edit := range [][2]string{{"", ""}, {"secrets", "../../pods"}, {`"v1"`, `"v1/x"`}, {"Waiting", "DeadLettered"}, {`"u"`, `""`}} {
		f.Add(strings.Replace(string(sound), edit[0], edit[1], 1))
	}
	f.Fuzz(func(t *testing.T, record string) {
		var decoded Task
		if json.Unmarshal([]byte(record), &decoded) != nil || decoded.fault(decoded.ID()) != "" {
			return
		}
		require.False(t, strings.ContainsAny(decoded.Kind.Group+decoded.Kind.Version+decoded.Kind.Resource, "/?%"))
		require.NotEmpty(t, decoded.UID)
		require.Equal(t, decoded.State.Dead(), decoded.Dead != nil)
	})
}

func TestARecordFitsOneMessageWhateverAHandlerSays(t *testing.T) {
	// JSON writes each of these bytes as six.
	text, record := strings.Repeat("\x01", 100<<10), New(sample, time.Now())
	for i := range 100 {
		resource := workers.Resource{Type: "server", ID: strings.Repeat("\x01", 1000+i)}
		record.Note(workers.Result{Message: text, Deleted: []workers.Resource{resource}, Remaining: []workers.Resource{{ID: resource.ID}}}, false)
		record.FailAttempt(workers.CleanupFailed, errors.New(text), time.Now())
	}
	record.GiveUp(workers.CleanupFailed, text, time.Now())
	encoded, err := json.Marshal(record)
	require.NoError(t, err)
	require.Less(t, len(encoded), 900<<10)
	require.Equal(t, omitted, record.Remaining[len(record.Remaining)-1].Type, "the record says that it is not whole")
}

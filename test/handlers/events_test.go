package handlers_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

func schema(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiled, err := compiler.Compile(filepath.Join(controlplane.Root(), "events", "schema", name))
	require.NoError(t, err)
	return compiled
}

func validate(against *jsonschema.Schema, text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return against.Validate(value)
}

// script keeps its request, and refuses the object named "doomed" with its token.
const script = `cat >"$0/$LASTRITES_OBJECT_NAME"
[ "$LASTRITES_OBJECT_NAME" = doomed ] && { echo hunter2 >&2; exit 77; }
echo '{"message": "gone", "resources": ["a"]}'`

func TestEvents(t *testing.T) {
	t.Parallel()
	s, requests := serve(t, policyFor("handler: {name: h, config: {region: north}}, onDeadLetter: {action: Strip, reasons: [Refused]}")),
		t.TempDir()
	s.handle(t, "h", "sh", "-c", script, requests)
	assert.Contains(t, s.Lastrites(t, "events").Stderr, "No events found.")

	// This client is inside lastrites' own account, so it sees the handler's replies.
	address, options, err := store.Options{DataDir: s.DataDir}.Route()
	require.NoError(t, err)
	conn, err := nats.Connect(address, append(options, nats.Timeout(testenv.Patience))...)
	require.NoError(t, err)
	defer conn.Close()
	replies, err := conn.SubscribeSync("_INBOX.*.*")
	require.NoError(t, err)
	escalations, err := conn.SubscribeSync("lastrites.events.*.task.escalated")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())

	s.cluster.AwaitGone(t, s.stick(t, "cleaned"), s.stick(t, "doomed"))
	list := func(filters ...string) []string {
		return slices.Collect(strings.Lines(s.Must(t, append([]string{"events", "-o", "json"}, filters...)...)))
	}
	testenv.Until(t, func(ct *assert.CollectT) {
		assert.Len(ct, list("--type", "deletion.completed,finalizer.released,finalizer.stripped"), 4)
	})
	published := list()

	t.Run("every type is published, fits its schema and quotes nothing", func(t *testing.T) {
		eventSchema, seen := schema(t, "event.json"), map[any]bool{}
		for _, line := range published {
			assert.NoError(t, validate(eventSchema, line), line)
			assert.NotContains(t, line, "hunter2")
			var decoded event.Event
			require.NoError(t, json.Unmarshal([]byte(line), &decoded))
			assert.NoError(t, decoded.Validate())
			seen[decoded.Type()] = true
		}
		assert.ElementsMatch(t, eventSchema.Ref.Properties["type"].Enum.Values, slices.Collect(maps.Keys(seen)))

		escalation, err := escalations.NextMsg(testenv.Patience)
		require.NoError(t, err)
		assert.Equal(t, events.ContentType, escalation.Header.Get("Content-Type"))
		assert.NoError(t, validate(eventSchema, string(escalation.Data)))
	})

	t.Run("the schema has every field of the payload", func(t *testing.T) {
		var fields []string
		for field := range reflect.TypeFor[events.Data]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields = append(fields, name)
		}
		assert.ElementsMatch(t, fields, slices.Collect(maps.Keys(schema(t, "event.json").Ref.Properties["data"].Ref.Properties)))
	})

	t.Run("a request and a reply fit theirs", func(t *testing.T) {
		request := read(t, filepath.Join(requests, "cleaned"))
		assert.NoError(t, validate(schema(t, "request.json"), request))
		assert.Contains(t, request, `"config":{"region":"north"}`)
		assert.Error(t, validate(schema(t, "event.json"), request), "a published event may not hold a body")

		for checked := 0; checked < 2; {
			reply, err := replies.NextMsg(testenv.Patience)
			require.NoError(t, err)
			if text := string(reply.Data); strings.HasPrefix(text, `{"outcome"`) {
				assert.NoError(t, validate(schema(t, "reply.json"), text))
				checked++
			}
		}
	})

	t.Run("filters", func(t *testing.T) {
		for filters, want := range map[string]int{
			"--since 1h --kind configmaps -n " + s.namespace:                    len(published),
			"--name cleaned --type dev.lastrites.finalizer.released.v1":         1,
			"--name doomed --type finalizer.released":                           0,
			"--reason Refused --finalizer example.com/cleanup --kind ConfigMap": 4,
			"--since 1ms":  0,
			"-n elsewhere": 0,
		} {
			assert.Len(t, list(strings.Fields(filters)...), want, filters)
		}
		assert.Equal(t, 2, strings.Count(s.Must(t, "events", "-o", "yaml", "--type", "deletion.stuck"), "---\ndata:\n"))
	})

	t.Run("a stray message blocks nothing and stays text", func(t *testing.T) {
		var first struct{ Data events.Data }
		require.NoError(t, json.Unmarshal([]byte(published[0]), &first))
		for _, stray := range []string{"not JSON", strings.Replace(published[0], `"name":"`, `"name":"\u001b[2J`, 1)} {
			_, err := conn.Request(events.DeletionStuck.Subject(first.Data.Cluster), []byte(stray), testenv.Patience)
			require.NoError(t, err)
		}
		out := s.Lastrites(t, "events")
		assert.Contains(t, out.Stderr, "skipped a message that is not an event")
		assert.Regexp(t, `cleanup.failed +\S+ +configmap/doomed +example.com/cleanup +attempt 1, Refused\n`, out.Stdout)
		assert.Contains(t, out.Stdout, `configmap/\x1b[2J`)
	})
}

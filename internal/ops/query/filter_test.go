package query_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

func TestAFilterMeansTheSameForTasksActsAndEvents(t *testing.T) {
	kind := kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets"}
	at := time.Now().Add(-time.Hour)
	// A dead letter's age counts from when it was given up, not from the deletion.
	letter := task.New(task.Target{Kind: kind, Namespace: "a", Name: "w", Finalizer: "example.com/f"}, at.Add(-24*time.Hour))
	letter.Dead = &task.DeadLetter{Reason: "Refused", Time: at}
	act := &ledger.Act{Kind: kind, Object: letter.Object(), Finalizer: letter.Finalizer, Reason: "Refused", Time: at}
	event := events.Data{Object: letter.Object(), Finalizer: letter.Finalizer, Reason: "Refused"}

	for filter, kept := range map[query.Filter]bool{
		{}:                     true,
		{Finalizer: "*.com/*"}: true,
		{Namespace: "a", Kind: "widget", Finalizer: "example.com/f", Reason: "Refused"}: true,
		{Kind: "widgets.example.com", OlderThan: time.Minute, Since: 2 * time.Hour}:     true,
		{Object: "widget A/"}:                  true,
		{From: at, Until: at.Add(time.Second)}: true,

		{Object: "a/x"}:               false,
		{From: at.Add(time.Second)}:   false,
		{Until: at}:                   false,
		{Namespace: "b"}:              false,
		{Kind: "widgets.example.org"}: false,
		{Finalizer: "example.com"}:    false,
		{Reason: "Unreachable"}:       false,
		{OlderThan: 2 * time.Hour}:    false,
		{Since: time.Minute}:          false,
	} {
		only, err := filter.Sieve(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, kept, only.KeepsTask(letter), "task, %+v", filter)
		assert.Equal(t, kept, only.KeepsAct(act), "act, %+v", filter)
		assert.Equal(t, kept, only.KeepsEvent(event, at), "event, %+v", filter)
	}
}

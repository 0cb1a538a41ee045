package store_test

import (
	"context"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store"
)

func publish(ctx context.Context, records *store.Store, task string, types ...events.Type) error {
	object := events.ObjectReference{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "default", Name: task, UID: task + task}
	data := events.Data{Cluster: "c", Object: object, Task: task, Finalizer: "example.com/cleanup", Rule: "policy/rule", Handler: "http"}
	var published []event.Event
	for _, kind := range types {
		e, err := events.New(kind, task+"."+kind.Name(), data)
		if err != nil {
			return err
		}
		published = append(published, e)
	}
	return records.Publish(ctx, "c", published...)
}

package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lastrites/lastrites/events"
)

// Event is stored as the CloudEvent that [events.New] makes of its fields.
type Event struct {
	Type events.Type
	ID   string
	Data events.Data
}

// cloudEvent is encoded in one pass, where the SDK takes three.
type cloudEvent struct {
	SpecVersion     string      `json:"specversion"`
	ID              string      `json:"id"`
	Source          string      `json:"source"`
	Type            events.Type `json:"type"`
	Subject         string      `json:"subject,omitempty"`
	DataContentType string      `json:"datacontenttype"`
	Time            time.Time   `json:"time"`
	Data            events.Data `json:"data"`
}

// Publish stores events in order. A repeat of a recent ID is dropped.
func (s *Store) Publish(ctx context.Context, cluster string, published ...Event) error {
	messages := make([]*nats.Msg, len(published))
	for i, e := range published {
		data, err := json.Marshal(cloudEvent{
			SpecVersion: event.CloudEventsVersionV1, ID: e.ID, Source: "/lastrites/" + e.Data.Cluster, Type: e.Type,
			Subject: e.Data.Object.UID, DataContentType: event.ApplicationJSON, Time: time.Now().UTC(), Data: e.Data,
		})
		if err != nil {
			return fmt.Errorf("encode %s: %w", e.Type.Name(), err)
		}
		messages[i] = &nats.Msg{
			Subject: e.Type.Subject(cluster), Data: data,
			Header: nats.Header{"Content-Type": {events.ContentType}, jetstream.MsgIDHeader: {cluster + "." + e.ID}},
		}
	}
	err := s.ask(ctx, func(ctx context.Context) error {
		_, err := s.write(ctx, eventsArea, true, messages...)
		return err
	})
	if err != nil {
		return fmt.Errorf("publish to %s: %w", s, err)
	}
	return nil
}

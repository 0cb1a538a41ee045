package natsauth

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Permissions are not enough to isolate a user, because NATS does not check
// reply subjects: a request to JetStream can have its answer written into the
// ledger. In an account of the user's own, that subject leads nowhere.
// deploy/nats-accounts.conf says the same for an external server.

const (
	// answerWindow outlasts the longest attempt.
	answerWindow = 6 * time.Minute
	// subscriberAPI stands in for $JS.API, which NATS reserves in every account.
	subscriberAPI = "lastrites.api"
	eventSubjects = "lastrites.events.>"
)

// admitHandler lets a user receive one handler's requests and answer each once.
func admitHandler(broker *server.Server, name, password string) (*server.User, error) {
	account, err := broker.RegisterAccount("handler-" + name)
	if err != nil {
		return nil, err
	}
	store := broker.GlobalAccount()
	subject := "lastrites.handlers." + name
	// The second is for a handler that is told its cluster.
	subjects := []string{subject, subject + ".*"}
	for _, subject := range subjects {
		if err := errors.Join(
			account.AddServiceExport(subject, []*server.Account{store}),
			account.SetServiceExportResponseThreshold(subject, answerWindow),
			store.AddServiceImport(account, subject, subject),
		); err != nil {
			return nil, err
		}
	}
	return &server.User{Username: name, Password: password, Account: account, Permissions: &server.Permissions{
		Subscribe: &server.SubjectPermission{Allow: subjects},
		// Empty allows nothing; nil would allow everything.
		Publish:  &server.SubjectPermission{Allow: []string{}},
		Response: &server.ResponsePermission{MaxMsgs: 1, Expires: answerWindow},
	}}, nil
}

// admitSubscriber lets a user hear events, and pull from one durable consumer.
// It may not define that consumer, since one can push to any subject.
func admitSubscriber(ctx context.Context, broker *server.Server, events jetstream.Stream, name, password string) (*server.User, error) {
	config := jetstream.ConsumerConfig{Durable: name, AckPolicy: jetstream.AckExplicitPolicy}
	if _, err := events.CreateOrUpdateConsumer(ctx, config); err != nil {
		return nil, err
	}
	account, err := broker.RegisterAccount("subscriber-" + name)
	if err != nil {
		return nil, err
	}
	store := broker.GlobalAccount()
	only := []*server.Account{account}
	consumer := events.CachedInfo().Config.Name + "." + name
	info := ".CONSUMER.INFO." + consumer
	next := ".CONSUMER.MSG.NEXT." + consumer
	ack := "$JS.ACK." + consumer + ".>"
	// With js_ack_fc_v2, a domain and an account's hash come first. The tail makes
	// this too long to be another consumer's subject in the first form.
	ackV2 := "$JS.ACK.*.*." + consumer + ".*.*.*.*.>"
	return &server.User{Username: name, Password: password, Account: account, Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{subscriberAPI + info, subscriberAPI + next, ack, ackV2}},
		}}, errors.Join(
			store.AddStreamExport(eventSubjects, only),
			store.AddServiceExport("$JS.API"+info, only),
			store.AddServiceExportWithResponse("$JS.API"+next, server.Streamed, only),
			store.AddServiceExport(ack, only),
			store.AddServiceExport(ackV2, only),
			account.AddStreamImport(store, eventSubjects, ""),
			account.AddServiceImport(store, subscriberAPI+info, "$JS.API"+info),
			account.AddServiceImport(store, subscriberAPI+next, "$JS.API"+next),
			account.AddServiceImport(store, ack, ack),
			account.AddServiceImport(store, ackV2, ackV2),
		)
}

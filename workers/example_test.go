package workers_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/remote"
)

var photos = workers.Request{
	Task: "7c0e", Finalizer: "example.com/bucket",
	Object: events.ObjectReference{Kind: "Bucket", Namespace: "team", Name: "photos", UID: "6f1c"},
}

func deleteBucket(_ context.Context, req workers.Request) (workers.Result, error) {
	return workers.Result{Outcome: workers.Cleaned, Deleted: []workers.Resource{{Type: "bucket", ID: req.Object.Name}}}, nil
}

func ExampleServe() {
	// This server stands in for the one inside lastrites.
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true})
	if err != nil {
		log.Fatal(err)
	}
	broker.Start()
	defer broker.Shutdown()

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		askAsLastritesDoes(broker.ClientURL())
	}()

	if err := workers.Serve(ctx, "buckets", workers.HandlerFunc(deleteBucket), workers.ServeOptions{URL: broker.ClientURL()}); err != nil {
		log.Fatal(err)
	}
	// Output: cleaned [bucket photos]
}

func askAsLastritesDoes(url string) {
	conn, err := nats.Connect(url, nats.Timeout(time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	for range 1000 {
		if result, err := remote.NATS(conn, "buckets").Clean(context.Background(), photos); err == nil {
			fmt.Println(result.Outcome, result.Deleted)
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func ExampleHTTPHandler() {
	// A server that others can reach sets Token or SigningKeys instead.
	handler, err := workers.HTTPHandler(workers.HandlerFunc(deleteBucket), workers.HTTPOptions{AllowAnonymous: true})
	if err != nil {
		log.Fatal(err)
	}
	receiver := httptest.NewServer(handler)
	defer receiver.Close()

	// This is what lastrites does for a rule whose handler is "http".
	req := photos
	req.Config = fmt.Appendf(nil, `{"url": %q}`, receiver.URL)
	result, err := remote.HTTP().Clean(context.Background(), req)
	fmt.Println(result.Outcome, result.Deleted, err)
	// Output: cleaned [bucket photos] <nil>
}

// A cleanup that outlasts an attempt starts the work, answers Pending, and looks
// again when it is next called. The state lives in the backend, so any replica
// can take the next call.
func ExampleHandler_longCleanup() {
	state := "active"
	handler := workers.HandlerFunc(func(context.Context, workers.Request) (workers.Result, error) {
		switch state {
		case "gone":
			return workers.Result{Outcome: workers.Cleaned}, nil
		case "active":
			state = "deleting"
		}
		return workers.Result{Outcome: workers.Pending, RetryAfter: 30 * time.Second}, nil
	})

	result, _ := handler.Clean(context.Background(), photos)
	fmt.Println(result.Outcome, state)
	state = "gone"
	result, _ = handler.Clean(context.Background(), photos)
	fmt.Println(result.Outcome)
	// Output:
	// pending deleting
	// cleaned
}

func ExampleTerminal() {
	err := workers.Terminal(workers.Refused, errors.New("the bucket is under a legal hold"))
	if failure, ok := errors.AsType[*workers.Error](err); ok {
		fmt.Println(failure.Reason, failure.Terminal, failure)
	}
	// Output: Refused true the bucket is under a legal hold
}

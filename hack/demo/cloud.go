package main

import (
	"net/http"
	"sync/atomic"

	cloudevents "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/lastrites/lastrites/events"
)

// cloud is the HTTP handler that deletes the demo's servers.
type cloud struct{ unlocked atomic.Bool }

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request events.Data
	event, err := cloudevents.NewEventFromHTTPRequest(r)
	if err == nil {
		err = event.DataAs(&request)
	}
	switch name := request.Object.Name; {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case name == "flaky" && request.Attempt < 3:
		http.Error(w, "the hypervisor is busy", http.StatusServiceUnavailable)
	case name == "locked" && !c.unlocked.Load():
		http.Error(w, "the server has deletion protection", http.StatusConflict)
	case name == "lost":
		panic(http.ErrAbortHandler)
	}
}

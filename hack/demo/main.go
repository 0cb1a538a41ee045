// Command demo shows four stuck deletions and their four fates, on a throwaway
// control plane. It fails unless each ends as it says.
package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

//go:embed *.yaml
var manifests embed.FS

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-OF-LASTRITES")
		os.Exit(2)
	}
	if err := demo(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "the demo failed:", err)
		os.Exit(1)
	}
}

func demo(lastrites string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()

	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager...")
	plane, err := controlplane.Start(ctx)
	if err != nil {
		return err
	}
	defer plane.Stop()
	cloud := &cloud{}
	cleaner := httptest.NewServer(cloud)
	defer cleaner.Close()
	s, err := newShell(ctx, lastrites, plane.Kubeconfig)
	if err != nil {
		return err
	}
	defer s.close()

	for _, name := range []string{"crd.yaml", "objects.yaml", "policy.yaml"} {
		content, err := manifests.ReadFile(name)
		s.fail(err)
		s.fail(os.WriteFile(filepath.Join(s.dir, name), bytes.ReplaceAll(content, []byte("CLEANER"), []byte(cleaner.URL)), 0o600))
	}
	tell(s, cloud)
	return s.err
}

func tell(s *shell, cloud *cloud) {
	s.say("Four objects are deleted, and no controller will finish any of them.")
	s.quiet("kubectl apply -f crd.yaml")
	s.await("kubectl apply -f objects.yaml", "persistentvolumeclaim/data")
	s.run("kubectl delete --wait=false servers/flaky servers/locked servers/lost pvc/data")

	s.say("What would the policy do?")
	s.run("lastrites policy check policy.yaml")

	s.say("The service starts, with NATS inside it.")
	s.start("lastrites run --policy policy.yaml --log-level error")

	s.say("1. The cleanup of flaky fails twice and then works. It is released.")
	s.await("lastrites ledger list", `Release +Done .*server/flaky`)
	s.run("lastrites ledger list --finalizer demo.example.com/server")

	s.say("2. The cloud refuses to delete locked. It becomes a dead letter.")
	id := s.await("lastrites dlq list", `(\w+) .*server/locked`)
	s.run("lastrites dlq show " + id)
	s.say("Somebody unlocks the server, and replays it.")
	cloud.unlocked.Store(true)
	s.run("lastrites dlq replay " + id)
	s.await("lastrites ledger list", `Release +Done .*server/locked`)

	s.say("3. The cloud of lost never answers. Policy strips it, and keeps an orphan record.")
	s.await("lastrites ledger list", `Strip +Done .*server/lost`)
	s.run("lastrites orphans list")

	s.say(`4. A Pod still uses the claim. Its finalizer is protected, so the rule for "*" does not match it.`)
	s.run("lastrites tasks list")
	s.await("kubectl get servers,pvc", `^NAME.*\n(?:persistentvolumeclaim/)?data +Terminating.*\n$`)
	s.run("kubectl get servers,pvc")

	s.say("Everything that was done is in the ledger.")
	s.run("lastrites ledger list")
}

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

// Command demo shows four stuck deletions and their four fates, on a throwaway
// control plane. It fails unless each ends as it says.
//
// Given a viewer, it stops once they are stuck, and runs that with the link to a console.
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
	"syscall"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

//go:embed *.yaml
var manifests embed.FS

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-OF-LASTRITES [VIEWER...]")
		os.Exit(2)
	}
	if err := demo(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "the demo failed:", err)
		os.Exit(1)
	}
}

func demo(lastrites string, viewer []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	patience := time.AfterFunc(5*time.Minute, stop)

	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager...")
	plane, err := controlplane.Start(ctx)
	if err != nil {
		return err
	}
	defer plane.Stop()
	cleaner := httptest.NewServer(http.HandlerFunc(deleteServer))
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
	wedge(s)
	if len(viewer) > 0 {
		showTo(s, viewer)
		return s.err
	}
	tell(s)
	patience.Stop()
	offerConsole(s)
	return s.err
}

func wedge(s *shell) {
	s.say("A namespace is deleted, and the controllers of four objects in it are gone.")
	s.quiet("kubectl apply -f crd.yaml")
	s.await("kubectl apply -f objects.yaml", `instance.*/orders`)
	s.run("kubectl delete --wait=false namespace/shop")
	s.await("kubectl get namespace/shop -o json", "in 1 resource instances")
}

func tell(s *shell) {
	s.run("lastrites explain namespace/shop")
	s.run("lastrites scan -n shop --older-than 0s -o wide --no-headers")

	s.say("What would the policy do?")
	s.run("lastrites policy check policy.yaml")

	s.say("The service starts, with NATS inside it.")
	s.start("lastrites run --policy policy.yaml --log-level error")

	s.say("1. The cleanup of the server fails twice and then works. It is released.")
	s.await("lastrites ledger list", `Release +Done .*server/web`)
	s.run("lastrites ledger list --kind Server")

	s.say("2. KEDA would have removed nothing, so its object is released too, with no orphan.")
	s.await("lastrites ledger list", `Release +Done .*scaledobject/mailer`)
	s.run("lastrites ledger list --kind ScaledObject")

	s.say("3. Policy strips the topic's finalizer, and the orphan record names the leak.")
	id := s.await("lastrites orphans list", `(\w+) .*kafka/topic shop.clicks.v1`)
	s.run("lastrites orphans show " + id)

	s.say("4. A strip would leave a database running, and no rule allows that. It goes to a person.")
	id = s.await("lastrites dlq list", `(\w+) .*instance/orders`)
	s.await("lastrites dlq show "+id, "May remain:\n +Instance arn:aws:rds")
	s.run("lastrites dlq show " + id)

	s.say("Everything that was done is in the ledger.")
	s.run("lastrites ledger list")
}

// deleteServer is the HTTP handler that deletes the demo's server, at the third attempt.
func deleteServer(w http.ResponseWriter, r *http.Request) {
	var request events.Data
	event, err := cloudevents.NewEventFromHTTPRequest(r)
	if err == nil {
		err = event.DataAs(&request)
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case request.Attempt < 3:
		http.Error(w, "the hypervisor is busy", http.StatusServiceUnavailable)
	}
}

// Command demo shows four stuck deletions and their four fates, on a throwaway
// control plane. It fails unless each ends as it says.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

var (
	//go:embed crd.yaml
	crd string
	//go:embed objects.yaml
	objects string
	//go:embed policy.yaml
	policy string
)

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
	s, err := newShell(ctx, lastrites, plane.Kubeconfig, map[string]string{
		"crd.yaml": crd, "objects.yaml": objects, "policy.yaml": strings.ReplaceAll(policy, "CLEANER", cleaner.URL),
	})
	if err != nil {
		return err
	}
	defer s.close()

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

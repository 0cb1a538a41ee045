package watcher_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/lastrites/lastrites/watcher"
)

type printer struct{}

func (printer) Deleting(d watcher.Deletion) { fmt.Println(d.Object, "waits for", d.Finalizers) }
func (printer) Gone(d watcher.Deletion)     { fmt.Println(d.Object, "is gone") }
func (printer) Lost(d watcher.Deletion)     { fmt.Println(d.Object, "can no longer be watched") }

// Print each deletion in the teams' namespaces, until interrupted.
func Example() {
	cluster, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		log.Fatal(err)
	}
	w, err := watcher.New(watcher.Config{REST: cluster, Namespaces: []string{"team-*"}}, printer{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := w.Run(ctx); err != nil {
		log.Print(err)
	}
}

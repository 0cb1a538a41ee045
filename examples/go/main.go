// Command scratch deletes the directory that an object had under $SCRATCH_ROOT.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/lastrites/lastrites/workers"
)

func clean(_ context.Context, req workers.Request) (workers.Result, error) {
	// A root that is missing proves nothing about what was in it.
	root, err := os.OpenRoot(os.Getenv("SCRATCH_ROOT"))
	if err != nil {
		return workers.Result{}, err
	}
	defer root.Close()
	directory := []workers.Resource{{Type: "directory", ID: req.Object.UID}}
	if err := root.RemoveAll(req.Object.UID); err != nil {
		return workers.Result{Remaining: directory}, err
	}
	return workers.Result{Outcome: workers.Cleaned, Deleted: directory}, nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := workers.Serve(ctx, "scratch-go", workers.HandlerFunc(clean), workers.ServeOptions{URL: os.Getenv("NATS_URL")}); err != nil {
		log.Fatal(err)
	}
}

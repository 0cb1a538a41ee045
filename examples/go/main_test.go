package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/workertest"
)

func TestConformance(t *testing.T) {
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		root := t.TempDir()
		t.Setenv("SCRATCH_ROOT", root)
		directory := filepath.Join(root, "6f1c")
		if err := os.Mkdir(directory, 0o700); err != nil {
			t.Fatal(err)
		}
		return workertest.Fixture{
			Handler: workers.HandlerFunc(clean),
			Request: workers.Request{Object: events.ObjectReference{UID: "6f1c"}},
			Exists:  func() bool { _, err := os.Stat(directory); return err == nil },
			Remove:  func() { _ = os.Remove(directory) },
		}
	})
}

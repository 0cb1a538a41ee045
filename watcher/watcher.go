// Package watcher reports every object in a cluster that is being deleted.
package watcher

import (
	"context"
	"errors"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/events"
)

// Config says what to watch.
type Config struct {
	REST                          *rest.Config
	Namespaces, ExcludeNamespaces []string
	Groups, ExcludeGroups         []string
	Logger                        *slog.Logger
	OnError                       func(resource string)
}

// Deletion is an object that has a deletionTimestamp.
type Deletion struct {
	Object     events.ObjectReference
	Resource   string
	Timestamp  time.Time
	Finalizers []string
	Owners     []metav1.OwnerReference
	Revision   string
}

// Observer is told of deletions.
type Observer interface {
	Deleting(Deletion)
	Gone(Deletion)
	Lost(Deletion)
}

// Watcher watches one cluster.
type Watcher struct{ ready chan struct{} }

var errUnbuilt = errors.New("the watcher is not implemented")

// New checks the config.
func New(Config, Observer) (*Watcher, error) { return &Watcher{ready: make(chan struct{})}, nil }

// Run watches until ctx ends.
func (*Watcher) Run(context.Context) error { return errUnbuilt }

// Ready is closed once every kind has been listed or has failed.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Healthy says why the cluster is not being watched.
func (*Watcher) Healthy() error { return errUnbuilt }

package console

import (
	"context"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Cluster is one context of the person's kubeconfig, reached as their commands reach it. It is used concurrently.
type Cluster interface {
	// Name is empty where there is no kubeconfig.
	Name() string
	// Flags have a command reach it, as the person.
	Flags() []string
	Connect() (Connection, error)
	OpenRecords(context.Context, store.Access, Note) (*Records, error)
	// ConfigureResolve adds today's policies and the handlers to what the person has asked for.
	ConfigureResolve(context.Context, Resolution, Note) (resolve.Config, error)
	// Recover settles what interrupted commands have left, as resolve does before it starts.
	Recover(context.Context, resolve.Config, *Records, Note)
	// ConfigureRetry takes settings as --handler-config does.
	ConfigureRetry(records *Records, settings []string) (orphans.Config, error)
}

// Note is told each line that a command would write to stderr.
type Note func(string)

// Connection is the means to read a cluster.
type Connection struct {
	Client    *kube.Client
	Diagnoser diagnose.Diagnoser
	// Namespace is the context's own.
	Namespace string
}

// Records is one cluster's part of an open store.
type Records struct {
	*store.Store
	Cluster string
	// Remote means that it is on a server. A directory may be read through a copy, which does not follow it.
	Remote bool
	// Editor acts as the person. For reading it has only the Ledger, and the Client if the cluster was reached.
	Editor remove.Editor
}

func (r *Records) tasks() *task.Store { return task.NewStore(r.Store, r.Cluster) }

// Resolution is what a person asks of resolve.
type Resolution struct {
	resolve.Config
	// Settings are as --handler-config takes them.
	Settings []string
	// DryRun makes do with the rights to plan.
	DryRun bool
}

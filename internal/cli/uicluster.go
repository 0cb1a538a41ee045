package cli

import (
	"context"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/lastrites/lastrites/internal/console"
	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/store"
)

// uiCluster is a [console.Cluster]. It reaches one context through the commands' own wiring, so the two cannot drift apart.
type uiCluster struct {
	name      string
	app       *app
	kubeFlags *genericclioptions.ConfigFlags
	flags     *uiFlags
}

// noteWriter passes on each line that a command would write to stderr.
type noteWriter console.Note

func (note noteWriter) Write(line []byte) (int, error) {
	note(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// command is the state of one command of its own, since the console runs many at once.
func (c uiCluster) command(note console.Note) *app {
	streams := genericiooptions.IOStreams{ErrOut: noteWriter(note)}
	return &app{IOStreams: streams, name: c.app.name, kubeFlags: c.kubeFlags, catalogFile: c.app.catalogFile}
}

func (c uiCluster) Name() string { return c.name }

func (c uiCluster) Flags() []string { return c.command(nil).clusterFlags() }

func (c uiCluster) Connect() (console.Connection, error) {
	d, err := c.command(func(string) {}).diagnoser()
	return console.Connection{Client: d.client, Diagnoser: d.Diagnoser, Namespace: d.namespace}, err
}

var accessFor = map[store.Access]access{store.Reads: reads, store.Amends: decides, store.Creates: acts}

func (c uiCluster) OpenRecords(ctx context.Context, need store.Access, note console.Note) (*console.Records, error) {
	a := c.command(note)
	known, err := a.catalog()
	if err != nil {
		return nil, err
	}
	r, err := a.openRecords(ctx, c.flags.store, accessFor[need])
	if err != nil {
		return nil, err
	}
	opened := &console.Records{Store: r.Store, Cluster: r.cluster, Remote: r.remote}
	if need == store.Reads {
		opened.Editor.Client, opened.Editor.Ledger = r.client, r.ledger()
	} else {
		opened.Editor = r.editor(ctx, known)
	}
	return opened, nil
}

func (c uiCluster) ConfigureResolve(ctx context.Context, asked console.Resolution, note console.Note) (resolve.Config, error) {
	a := c.command(note)
	given := &configFlags{policy: c.flags.policy, pairs: asked.Settings}
	f := &resolveFlags{Config: asked.Config, config: given, store: c.flags.store, dryRun: asked.DryRun}
	if _, err := a.configureResolve(ctx, f); err != nil {
		return resolve.Config{}, err
	}
	if asked.DryRun {
		a.adoptRepairs(ctx, f.Client, f.Catalog, nil)
	}
	return f.Config, nil
}

func (c uiCluster) Recover(ctx context.Context, config resolve.Config, r *console.Records, note console.Note) {
	a := c.command(note)
	opened := &records{Store: r.Store, cluster: r.Cluster, client: r.Editor.Client}
	a.recoverRepairs(ctx, config.Catalog, opened)
	a.warn(resolve.Settle(ctx, config, r.Store, r.Editor.Actor))
	a.adoptRepairs(ctx, config.Client, config.Catalog, opened)
}

func (c uiCluster) ConfigureRetry(r *console.Records, settings []string) (orphans.Config, error) {
	return retryConfig(r.Editor, r.Cluster, &configFlags{policy: c.flags.policy, pairs: settings})
}

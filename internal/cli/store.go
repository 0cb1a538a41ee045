package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// storeFlags says where the tasks and the ledger are.
type storeFlags struct {
	DataDir         string `envconfig:"LASTRITES_DATA_DIR"`
	URL             string `envconfig:"LASTRITES_NATS_URL"`
	CredentialsFile string `envconfig:"LASTRITES_NATS_CREDS"`
	CAFile          string `envconfig:"LASTRITES_NATS_CA"`
	CertFile        string `envconfig:"LASTRITES_NATS_CERT"`
	KeyFile         string `envconfig:"LASTRITES_NATS_KEY"`
	Installation    string `envconfig:"LASTRITES_INSTALLATION"`

	flags     *pflag.FlagSet
	envErr    error
	clusterID string
}

func addStoreFlags(flags *pflag.FlagSet) *storeFlags {
	f := &storeFlags{flags: flags}
	flags.StringVar(&f.DataDir, "data-dir", "", "Directory of the embedded store (default ~/.local/state/lastrites)")
	flags.StringVar(&f.URL, "nats-url", "", "External NATS servers to use instead, separated by commas")
	flags.StringVar(&f.CredentialsFile, "nats-creds", "", "NATS credentials file")
	flags.StringVar(&f.CAFile, "nats-ca", "", "CA certificate of the NATS servers")
	flags.StringVar(&f.CertFile, "nats-cert", "", "Client certificate for NATS")
	flags.StringVar(&f.KeyFile, "nats-key", "", "Key of the client certificate")
	f.envErr = fromEnv(f)
	return f
}

// addInstallationFlag is for commands that use the installation's store unless told otherwise.
func (f *storeFlags) addInstallationFlag() *storeFlags {
	f.flags.StringVar(&f.Installation, "installation", f.Installation,
		"NAMESPACE/RELEASE of the lastrites whose store to use (default: the cluster's only one)")
	f.flags.Lookup("data-dir").Usage = "Directory of an embedded store (default: the cluster's installation, else ~/.local/state/lastrites)"
	return f
}

// addRecordFlags is for commands that can work on a store whose cluster is gone.
func addRecordFlags(flags *pflag.FlagSet) *storeFlags {
	f := addStoreFlags(flags).addInstallationFlag()
	flags.StringVar(&f.clusterID, "cluster-id", "", "Cluster whose records to use (default: the kubeconfig's)")
	return f
}

func (f *storeFlags) options() (store.Options, error) {
	options := store.Options{
		DataDir: f.DataDir, URL: f.URL, CredentialsFile: f.CredentialsFile, CAFile: f.CAFile, CertFile: f.CertFile, KeyFile: f.KeyFile,
	}
	if f.flags.Changed("data-dir") {
		if f.flags.Changed("nats-url") {
			return options, errors.New("give --data-dir or --nats-url, not both")
		}
		options.URL = ""
	}
	if options.URL == "" && options.DataDir == "" {
		home, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
			return options, fmt.Errorf("give --data-dir, since there is no home directory: %w", err)
		}
		options.DataDir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "lastrites")
	}
	return options, f.envErr
}

// access is what a command does with a store.
type access int

const (
	// reads works without the cluster.
	reads access = iota
	// decides changes records, so it never guesses past a cluster that is configured.
	decides
	// prunes is decides on a store that may be full.
	prunes
	// acts changes the cluster, and may start a new store.
	acts
)

// records is one cluster's part of an open store.
type records struct {
	*store.Store
	cluster string
	// client is nil unless the kubeconfig reaches that cluster.
	client *kube.Client
	// remote means that it is on a server. A directory may be read through a copy, which does not follow it.
	remote bool
}

func (r *records) tasks() *task.Store     { return task.NewStore(r.Store, r.cluster) }
func (r *records) ledger() *ledger.Ledger { return ledger.New(r.Store, r.cluster) }

// editor changes objects as the person.
func (r *records) editor(ctx context.Context, known *catalog.Catalog) remove.Editor {
	return remove.Editor{Client: r.client, Catalog: known, Ledger: r.ledger(), Actor: r.actor(ctx)}
}

// actor names the person for the ledger: as the cluster knows them, or else as this machine does.
func (r *records) actor(ctx context.Context) string {
	if r.client != nil {
		if name, err := r.client.User(ctx); err == nil {
			return name
		}
	}
	if local, err := user.Current(); err == nil {
		return "local:" + local.Username
	}
	return "local:unknown"
}

// withRecords runs a command on an open store.
func (a *app) withRecords(flags *storeFlags, need access, run func(ctx context.Context, r *records, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		r, err := a.openRecords(cmd.Context(), flags, need)
		if err != nil {
			return err
		}
		defer r.Close()
		return run(cmd.Context(), r, args)
	}
}

// openRecords says on stderr which store it has opened.
func (a *app) openRecords(ctx context.Context, flags *storeFlags, need access) (*records, error) {
	options, err := flags.options()
	if err != nil {
		return nil, err
	}
	options.Tunnel, err = a.tunnel(ctx, flags, options.DataDir)
	if err != nil {
		return nil, err
	}
	if err := store.CheckCluster(flags.clusterID); err != nil && flags.clusterID != "" {
		return nil, err
	}
	r := &records{cluster: flags.clusterID, remote: options.Tunnel != nil || options.URL != ""}
	contactErr := a.contact(ctx, r, need)
	if contactErr != nil && (need == acts || (need != reads && !errors.Is(contactErr, errNoCluster))) {
		return nil, contactErr
	}
	switch need {
	case reads:
		options.Access = store.Reads
	case decides, prunes:
		options.Access, options.Prunes = store.Amends, need == prunes
	case acts:
		options.Cluster = r.cluster
	}
	r.Store, err = store.Open(ctx, options)
	if errors.Is(err, store.ErrNoStore) && unused(flags, options) {
		a.notef("There is no store in %s yet.", options.DataDir)
		r.Store, err = store.OpenEmpty(ctx, options.DataDir)
	}
	if err != nil {
		return nil, err
	}
	if contactErr != nil {
		r.cluster, err = onlyCluster(ctx, r.Store, contactErr)
		if err != nil {
			r.Close()
			return nil, err
		}
		a.notef("Showing the store's only cluster, because %s.", contactErr.Error())
	}
	a.notef("Using %s, for cluster %s.", r.String(), r.cluster)
	return r, nil
}

// unused reports whether a store that does not exist is merely yet to be used. An
// empty answer for any other would pass a typing error, or a loss, off as good news.
func unused(flags *storeFlags, options store.Options) bool {
	if options.Tunnel != nil || options.URL != "" {
		return false
	}
	_, err := os.Stat(flags.DataDir)
	return flags.DataDir == "" || err == nil
}

// contact identifies the kubeconfig's cluster, unless --cluster-id makes that needless.
func (a *app) contact(ctx context.Context, r *records, need access) error {
	if r.cluster != "" && need != acts {
		return nil
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	id, err := c.client.ClusterID(ctx)
	if err != nil {
		return err
	}
	if r.cluster != "" && r.cluster != id {
		return fmt.Errorf("the kubeconfig reaches cluster %s, not %s", id, r.cluster)
	}
	r.cluster, r.client = id, c.client
	return nil
}

func onlyCluster(ctx context.Context, records *store.Store, contactErr error) (string, error) {
	clusters, err := records.Clusters(ctx)
	switch {
	case err != nil:
		return "", err
	case len(clusters) == 0:
		return "", fmt.Errorf("%w; and %s is empty", contactErr, records)
	case len(clusters) > 1:
		return "", fmt.Errorf("%w; give --cluster-id, since %s has several clusters: %s", contactErr, records, strings.Join(clusters, ", "))
	}
	return clusters[0], nil
}

// repeatable are the flags that chose the store, but for a URL that holds a login.
func (f *storeFlags) repeatable() (given []*pflag.Flag) {
	for name := range strings.FieldsSeq("installation data-dir nats-url nats-creds nats-ca nats-cert nats-key cluster-id") {
		hasLogin := name == "nats-url" && strings.Contains(f.URL, "@")
		if f.flags.Changed(name) && !hasLogin {
			given = append(given, f.flags.Lookup(name))
		}
	}
	return given
}

// suggest writes a command that reaches the same store and cluster as this one.
func (a *app) suggest(store *storeFlags, command string) string {
	words := []string{a.name, command}
	for _, flag := range store.repeatable() {
		words = append(words, "--"+flag.Name, safetext.Word(flag.Value.String()))
	}
	for _, flag := range a.clusterFlags() {
		words = append(words, safetext.Word(flag))
	}
	return strings.Join(words, " ")
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/kelseyhightower/envconfig"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/monitor/notify"
	"github.com/lastrites/lastrites/internal/service"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/natsauth"
	"github.com/lastrites/lastrites/watcher"
)

// runSettings is every setting of run but those of the store.
type runSettings struct {
	Kubeconfig string `envconfig:"LASTRITES_KUBECONFIG"`
	Context    string `envconfig:"LASTRITES_CONTEXT"`

	Policy            string          `envconfig:"LASTRITES_POLICY"`
	Roles             []string        `envconfig:"LASTRITES_ROLES"`
	LeaderElect       bool            `envconfig:"LASTRITES_LEADER_ELECT"`
	HTTPAddr          string          `envconfig:"LASTRITES_HTTP_ADDR"`
	Namespaces        []string        `envconfig:"LASTRITES_INCLUDE_NAMESPACES"`
	ExcludeNamespaces []string        `envconfig:"LASTRITES_EXCLUDE_NAMESPACES"`
	Groups            []string        `envconfig:"LASTRITES_INCLUDE_GROUPS"`
	ExcludeGroups     []string        `envconfig:"LASTRITES_EXCLUDE_GROUPS"`
	Concurrency       int             `envconfig:"LASTRITES_CONCURRENCY"`
	QPS               float32         `envconfig:"LASTRITES_KUBE_QPS"`
	Grace             time.Duration   `envconfig:"LASTRITES_SHUTDOWN_GRACE"`
	Replicas          int             `envconfig:"LASTRITES_NATS_REPLICAS"`
	Listen            string          `envconfig:"LASTRITES_NATS_LISTEN"`
	UsersFile         string          `envconfig:"LASTRITES_NATS_USERS"`
	ListenCert        string          `envconfig:"LASTRITES_NATS_LISTEN_CERT"`
	ListenKey         string          `envconfig:"LASTRITES_NATS_LISTEN_KEY"`
	ListenPlaintext   bool            `envconfig:"LASTRITES_NATS_LISTEN_ALLOW_PLAINTEXT"`
	EventRetention    time.Duration   `envconfig:"LASTRITES_EVENT_RETENTION"`
	LedgerRetention   time.Duration   `envconfig:"LASTRITES_LEDGER_RETENTION"`
	Notify            notify.Settings `envconfig:"LASTRITES_NOTIFY"`
	PinGroups         []string        `envconfig:"LASTRITES_PIN_GROUPS"`
	LogLevel          string          `envconfig:"LASTRITES_LOG_LEVEL"`
	LogFormat         string          `envconfig:"LASTRITES_LOG_FORMAT"`
}

func (s *runSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Policy, "policy", "", "Policy file, reloaded when it changes; FinalizerPolicy objects apply as well")
	flags.StringSliceVar(&s.Roles, "roles", []string{"watcher", "workers", "deadletter", "guard"}, "Parts that this process runs")
	flags.BoolVar(&s.LeaderElect, "leader-elect", false, "Of the watchers that share a store, let one at a time queue deletions")
	flags.StringVar(&s.HTTPAddr, "http-addr", "", "Address for /healthz, /readyz and /metrics (default: none)")
	flags.StringSliceVar(&s.Namespaces, "include-namespaces", nil, "Watch only these namespaces; * matches any text")
	flags.StringSliceVar(&s.ExcludeNamespaces, "exclude-namespaces", nil, "Do not watch these namespaces")
	flags.StringSliceVar(&s.Groups, "include-groups", nil, `Watch only these API groups; the core group is "core"`)
	flags.StringSliceVar(&s.ExcludeGroups, "exclude-groups", nil, "Do not watch these API groups")
	flags.IntVar(&s.Concurrency, "concurrency", 32, "Attempts at once on each handler and config")
	flags.Float32Var(&s.QPS, "kube-qps", 0, "Requests per second to the API server (default: as it allows)")
	flags.DurationVar(&s.Grace, "shutdown-grace", 5*time.Second, "How long running attempts may go on after SIGTERM")
	flags.IntVar(&s.Replicas, "nats-replicas", 1, "Copies of each stream on an external NATS cluster. Unset, a store keeps its own")
	flags.StringVar(&s.Listen, "nats-listen", "", "Address at which handlers and subscribers reach the embedded NATS (default: none)")
	flags.StringVar(&s.UsersFile, "nats-users", "", "File of the handlers and subscribers that may log in there")
	flags.StringVar(&s.ListenCert, "nats-listen-cert", "", "TLS certificate for --nats-listen")
	flags.StringVar(&s.ListenKey, "nats-listen-key", "", "Key of that certificate")
	flags.BoolVar(&s.ListenPlaintext, "nats-listen-allow-plaintext", false, "Let other machines reach --nats-listen without TLS")
	flags.DurationVar(&s.EventRetention, "event-retention", store.DefaultEventRetention,
		"How long events are kept; 0 is forever. Unset, a store keeps its own")
	flags.DurationVar(&s.LedgerRetention, "ledger-retention", 0,
		"How long this cluster's acts are kept, but for open orphans (default: forever)")
	flags.StringSliceVar(&s.Notify.Slack, "notify-slack", nil, "URLs of Slack-compatible webhooks to tell of escalations")
	flags.StringSliceVar(&s.Notify.Alertmanager, "notify-alertmanager", nil, "URLs of Alertmanagers to tell")
	flags.StringSliceVar(&s.Notify.CloudEvents, "notify-cloudevents", nil, "URLs of CloudEvents sinks to tell")
	flags.StringVar(&s.Notify.Routes, "notify-routes", "", "File of further sinks, which each hear only of the namespaces that they select")
	flags.DurationVar(&s.Notify.Wait, "notify-wait", 30*time.Second, "How long to gather escalations with one cause into one message")
	flags.BoolVar(&s.Notify.AllowPlaintext, "notify-allow-plaintext", false, "Let a URL with a credential be http:// on another machine")
	flags.StringSliceVar(&s.PinGroups, "pin-groups", nil, "API groups whose CRDs are pinned while they have objects")
	flags.StringVar(&s.LogLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&s.LogFormat, "log-format", "text", "text or json")
}

// minLedgerRetention keeps an act's intent for longer than its outcome can take.
const minLedgerRetention = time.Hour

func (s *runSettings) check(options store.Options) error {
	switch {
	case s.Concurrency < 1:
		return errors.New("--concurrency must be at least 1")
	case s.QPS < 0 || s.Grace < 0 || s.EventRetention < 0:
		return errors.New("--kube-qps, --shutdown-grace and --event-retention cannot be negative")
	case s.LedgerRetention != 0 && s.LedgerRetention < minLedgerRetention:
		return errors.New("--ledger-retention must be at least 1h, or 0 for forever")
	case s.Replicas < 1 || s.Replicas > 5:
		return errors.New("--nats-replicas must be from 1 to 5")
	case s.Listen != "" && options.URL != "":
		return errors.New("--nats-listen is for the embedded server: with --nats-url, handlers connect to that one")
	case s.Replicas > 1 && options.URL == "":
		return errors.New("--nats-replicas needs --nats-url: the embedded store is one server")
	}
	return nil
}

// retention has only what was set, since a default must not change a store that exists.
func (s *runSettings) retention(flags *pflag.FlagSet) (retention store.Retention) {
	if flags.Changed("nats-replicas") || os.Getenv("LASTRITES_NATS_REPLICAS") != "" {
		retention.Replicas = s.Replicas
	}
	if flags.Changed("event-retention") || os.Getenv("LASTRITES_EVENT_RETENTION") != "" {
		retention.Events = &s.EventRetention
	}
	return retention
}

// serviceGCPercent trades some memory for CPU in a mass deletion. The chart's GOMEMLIMIT caps it.
const serviceGCPercent = 200

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Watch the cluster, clean up by policy, and dead-letter the rest",
		Long: `Watch the cluster, clean up by policy, and dead-letter the rest.

With no policy it reports stuck deletions and changes nothing. Every flag shown
here but -n and -A is also a variable, such as LASTRITES_DATA_DIR for --data-dir;
the flag wins.`,
		Args: cobra.NoArgs,
	}
	var settings runSettings
	settings.addFlags(cmd.Flags())
	cmd.Flags().BoolP("all-namespaces", "A", true, "Watch every namespace, as without -n")
	flags := addStoreFlags(cmd.Flags())
	envErr := daysInVariables(cmd.Flags())
	envErr = cmp.Or(envErr, fromEnv(&settings))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if envErr != nil {
			return envErr
		}
		config, err := a.serviceConfig(&settings, flags)
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(serviceGCPercent)
		}
		return service.Run(cmd.Context(), config)
	}
	return cmd
}

// podNamespace is empty outside a Pod.
func podNamespace() string {
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return string(name)
}

func (a *app) serviceConfig(s *runSettings, flags *storeFlags) (config service.Config, err error) {
	config = service.Config{
		PolicyFile: s.Policy, HTTPAddr: s.HTTPAddr, Concurrency: s.Concurrency, Grace: s.Grace,
		LeaderElect: s.LeaderElect, PinGroups: s.PinGroups, LedgerRetention: s.LedgerRetention, Namespace: podNamespace(),
		Scope: watcher.Config{Namespaces: s.Namespaces, ExcludeNamespaces: s.ExcludeNamespaces, Groups: s.Groups, ExcludeGroups: s.ExcludeGroups},
	}
	if namespace := *a.kubeFlags.Namespace; namespace != "" {
		config.Scope.Namespaces = []string{namespace}
	}
	config.Store, err = flags.options()
	if err != nil {
		return config, err
	}
	config.Store.Retention = s.retention(flags.flags)
	if err := s.check(config.Store); err != nil {
		return config, err
	}
	config.Log, err = a.logger(s.LogLevel, s.LogFormat)
	if err != nil {
		return config, err
	}
	listen := natsauth.Settings{
		Address: s.Listen, UsersFile: s.UsersFile, CertFile: s.ListenCert, KeyFile: s.ListenKey, AllowPlaintext: s.ListenPlaintext,
	}
	config.Store.Listener, err = natsauth.New(listen, config.Log)
	if err != nil {
		return config, err
	}
	var notifyErr, rolesErr, catalogErr error
	config.Notify, notifyErr = notify.NewConfig(s.Notify)
	config.Roles, rolesErr = service.ParseRoles(s.Roles)
	config.Catalog, catalogErr = a.catalog()
	config.Handlers = builtin.New(builtin.Options{Catalog: config.Catalog})
	if err := cmp.Or(notifyErr, rolesErr, catalogErr); err != nil {
		return config, err
	}

	*a.kubeFlags.KubeConfig = cmp.Or(*a.kubeFlags.KubeConfig, s.Kubeconfig)
	*a.kubeFlags.Context = cmp.Or(*a.kubeFlags.Context, s.Context)
	rest, err := a.restConfig()
	if err != nil {
		return config, err
	}
	rest.QPS = s.QPS
	config.Client, err = kube.New(rest)
	return config, err
}

func (a *app) logger(levelName, format string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fmt.Errorf("unknown log level %q: use debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(a.ErrOut, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(a.ErrOut, options)), nil
	}
	return nil, fmt.Errorf("unknown log format %q: use text or json", format)
}

// fromEnv fills settings from their variables. Call it after their flags are
// defined and before they are parsed: a flag then wins, and the help shows the
// real defaults and never a variable's password. Tags spell out the whole name,
// because with a prefix envconfig also reads the name without it.
func fromEnv(settings any) error {
	err := envconfig.Process("", settings)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		return fmt.Errorf("%s: %q is not a valid %s", bad.KeyName, bad.Value, bad.TypeName)
	}
	return err
}

package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

type outcome struct {
	stdout, stderr string
	err            error
}

func execute(t *testing.T, args ...string) outcome {
	defer func(own []string) { os.Args = own }(os.Args)
	os.Args = append([]string{"lastrites"}, args...)
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	root := (&app{IOStreams: streams, name: "lastrites", kubeFlags: genericclioptions.NewConfigFlags(true)}).rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(t.Context())
	return outcome{stdout.String(), stderr.String(), err}
}

const hostile = "b\x1b[2J\nforged\u202e"

// threeOrphans returns the flags that reach a store, with no cluster.
func threeOrphans(t *testing.T) []string {
	dir := t.TempDir()
	records, err := store.Open(t.Context(), store.Options{DataDir: dir, Cluster: "c"})
	require.NoError(t, err)
	defer records.Close()
	for _, strip := range []struct {
		id, kind, name, finalizer string
		labels                    map[string]string
	}{
		{"aaaa111100000000", "Bucket", "c", "example.com/bucket", map[string]string{"team": "shop"}},
		{"aaaa222200000000", "Ingress", hostile, "ingress.k8s.aws/resources", map[string]string{}},
		{"bbbb333300000000", "Service", "a", "service.k8s.aws/resources", nil},
	} {
		require.NoError(t, ledger.New(records, "c").Record(t.Context(), &ledger.Act{
			ID: strip.id, Action: ledger.Strip, Kind: kube.Kind{Kind: strip.kind}, Finalizer: strip.finalizer, Labels: strip.labels,
			Object: events.ObjectReference{Kind: strip.kind, Namespace: "n", Name: strip.name},
		}))
	}
	return []string{"--data-dir", dir, "--cluster-id", "c"}
}

func on(t *testing.T, flags []string) func(line string) outcome {
	return func(line string) outcome { return execute(t, append(strings.Fields(line), flags...)...) }
}

func TestListingsTakeKubectlsFormatsAndKeepTextText(t *testing.T) {
	run := on(t, threeOrphans(t))
	const spelt = `b\x1b[2J\nforged\u202e`
	for flags, want := range map[string]string{
		"-o name":                        "aaaa111100000000\naaaa222200000000\nbbbb333300000000\n",
		"-o name --sort-by .object.name": "bbbb333300000000\naaaa222200000000\naaaa111100000000\n",
		`-o jsonpath={.items[1].object.name}{"\n"}`:                  spelt + "\n",
		"-o custom-columns=N:object.name --no-headers":               "c\n" + spelt + "\na\n",
		"-o custom-columns=KIND:{.object.kind},X:.none -l team=shop": "KIND     X\nBucket   <none>\n",
		"-o name --finalizer *.k8s.aws/* --since 7d":                 "aaaa222200000000\nbbbb333300000000\n",
	} {
		out := run("orphans list " + flags)
		require.NoError(t, out.err, flags)
		assert.Equal(t, want, out.stdout, flags)
	}
	for _, format := range []string{"wide", "yaml", "jsonpath={.items}", "custom-columns=O:.object"} {
		out := run("ledger list -o " + format)
		assert.Contains(t, out.stdout, "forged", format)
		assert.False(t, strings.ContainsAny(out.stdout, "\x1b\u202e"), out.stdout)
	}
	for flags, message := range map[string]string{
		"-o jsonpath={.items": "read the JSONPath", "-o custom-columns=ID": "HEADER:PATH", "-o json=x": "takes no template",
		"--sort-by .nxme": "no item has .nxme", "-l =": `-l "="`, "--finalizer a?": "the only wildcard", "--since 1x": "7d",
	} {
		assert.ErrorContains(t, run("orphans list "+flags).err, message)
	}
}

func TestAListPrintedItemByItemIsTheSameDocument(t *testing.T) {
	items := []view.Task{{ID: "a", LastError: hostile}, {ID: "b", LastError: "two\nlines\n"}}
	for _, format := range []string{"json", "yaml"} {
		var whole, piecewise strings.Builder
		a := &app{IOStreams: genericiooptions.IOStreams{Out: &whole}, format: format}
		require.NoError(t, a.print(view.ListOf(items), nil))
		a.Out = &piecewise
		require.NoError(t, printItems(a, items))
		assert.Equal(t, whole.String(), piecewise.String())
	}
}

func TestAListingSaysWhatItsFiltersHid(t *testing.T) {
	run := on(t, threeOrphans(t))
	out := run("orphans list --kind Bukket")
	assert.Contains(t, out.stderr, `warning: no record is of the kind "Bukket"; they are of Bucket, Ingress, Service
The filters hide 3 of 3 orphans.
No orphans match.
`)
	out = run("orphans list -l team!=shop -o name")
	assert.Equal(t, "aaaa222200000000\n", out.stdout)
	assert.Contains(t, out.stderr, "-l left out 1 whose labels are unknown")
	assert.Contains(t, run("ledger list --older-than 2d -o json").stderr, "The filters hide 3 of 3 ledger entries.")
}

func TestAPrefixMeansOneRecordOrNone(t *testing.T) {
	run := on(t, threeOrphans(t))
	assert.Contains(t, run("ledger show aaaa2").stdout, "aaaa222200000000")
	assert.Contains(t, run("orphans show b").stdout, "bbbb333300000000")
	for _, command := range []string{"ledger show", "orphans show", "orphans dismiss"} {
		assert.Regexp(t, `(?s)ambiguous.*aaaa111100000000  Strip  Bucket n/c.*aaaa222200000000`, run(command+" aaaa").err)
	}
	assert.ErrorContains(t, run("orphans dismiss b").err, "too short")

	assert.Equal(t, "aaaa111100000000 (Bucket n/c) dismissed\n", run("orphans dismiss aaaa1 aaaa11").stdout)
	assert.ErrorContains(t, run("orphans dismiss aaaa").err, "ambiguous", "a closed orphan keeps its prefix")
	assert.Equal(t, "aaaa222200000000\nbbbb333300000000\n", run("orphans list -o name").stdout)
}

func TestDismissingAllShowsItsPlanAndAsks(t *testing.T) {
	flags := threeOrphans(t)
	run := on(t, flags)
	asked := run("orphans dismiss --all --finalizer *.k8s.aws/*")
	assert.ErrorContains(t, asked.err, "pass --yes")
	assert.Contains(t, asked.stderr, "service/a")
	assert.NotContains(t, asked.stderr, "bucket/c")
	assert.ErrorContains(t, execute(t, append(flags, "orphans", "dismiss", "--all", "--yes", "-l", "")...).err, "--selector is empty")
	assert.ErrorContains(t, run("orphans dismiss bbbb --kind Bucket").err, "does not match the filters")

	require.NoError(t, run("orphans dismiss --all --yes --finalizer *.k8s.aws/* --since 1d").err)
	assert.Equal(t, "aaaa111100000000\n", run("orphans list -o name").stdout)
}

func TestIDsAreCompleted(t *testing.T) {
	complete := append([]string{"__complete", "orphans", "dismiss"}, threeOrphans(t)...)
	assert.Equal(t, "aaaa111100000000\tBucket n/c\n:4\n", execute(t, append(complete, "aaaa222200000000", "aa")...).stdout)
}

func TestAWatchPrintsOnlyWhatChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		a := &app{IOStreams: genericiooptions.IOStreams{Out: &screen, ErrOut: &screen}, format: columnsFormat, template: "ID:.id,TRIES:.attempts"}
		a.list.watch = true
		l, err := taskTable("tasks").listing(a)
		require.NoError(t, err)
		first, second := view.Task{ID: "a"}, view.Task{ID: "b"}
		looks := [][]view.Task{{first, second}, {first, second}, nil, nil, {first, {ID: "b", Attempts: 1}}, {}, {}}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		require.NoError(t, a.watch(ctx, func(context.Context) error {
			items := looks[0]
			looks = looks[1:]
			if len(looks) == 0 {
				stop()
			}
			if items == nil {
				return errors.New("no answer")
			}
			return l.list(items, "None.")
		}))
		assert.Equal(t, `ID    TRIES
a     0
b     0
warning: what is shown is out of date: no answer
b     1
a is no longer listed.
b is no longer listed.
None.
`, screen.String())
	})
}

func TestFlagsAndVariablesTakeDays(t *testing.T) {
	t.Setenv("LASTRITES_LEDGER_RETENTION", "90d")
	run, _, err := newRoot("lastrites").Find([]string{"run"})
	require.NoError(t, err)
	require.NoError(t, run.ParseFlags([]string{"--event-retention=1d12h"}))
	for flag, want := range map[string]time.Duration{"ledger-retention": 90 * 24 * time.Hour, "event-retention": 36 * time.Hour} {
		got, err := run.Flags().GetDuration(flag)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestTheVersionFlagIsTheVersionCommand(t *testing.T) {
	assert.Regexp(t, `^lastrites \S+ go`, execute(t, "--version").stdout)
	assert.Equal(t, execute(t, "version").stdout, execute(t, "--version").stdout)
}

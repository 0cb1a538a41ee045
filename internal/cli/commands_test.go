package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

const referencePath = "../../docs/commands.md"

func newRoot(name string) *cobra.Command {
	a := &app{name: name, kubeFlags: genericclioptions.NewConfigFlags(true)}
	return a.rootCommand()
}

// leaves are the commands that do something, in the order of the help.
func leaves(parent *cobra.Command) (found []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			found = append(found, leaves(cmd)...)
		} else if !cmd.Hidden {
			found = append(found, cmd)
		}
	}
	return found
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, name := range []string{"lastrites", "kubectl lastrites"} {
		for _, cmd := range leaves(newRoot(name)) {
			assert.Contains(t, cmd.Example, cmd.CommandPath(), "%s has no example: add one to examples.go", cmd.CommandPath())
		}
	}
}

func TestEveryExampleIsAValidCommandLine(t *testing.T) {
	for line := range strings.Lines(examples) {
		typed, _, _ := strings.Cut(line, " > ")
		cmd, words, err := newRoot("lastrites").Find(strings.Fields(typed))
		require.NoError(t, err, line)
		require.NoError(t, cmd.ParseFlags(words), line)
		assert.False(t, cmd.HasSubCommands(), line)
		assert.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), line)
		assert.NoError(t, cmd.ValidateRequiredFlags(), line)
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	for _, variable := range []string{"LASTRITES_CATALOG", "LASTRITES_INSTALLATION"} {
		t.Setenv(variable, "")
	}
	want := reference(newRoot("lastrites"))
	if *update {
		require.NoError(t, os.WriteFile(referencePath, []byte(want), 0o644))
	}
	got, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "docs/commands.md is stale: run go test ./internal/cli -update")
}

// flagGroup is flags that many commands have, and the page describes once.
type flagGroup struct {
	title string
	flags *pflag.FlagSet
}

func reference(root *cobra.Command) string {
	store := pflag.NewFlagSet("", pflag.ContinueOnError)
	addRecordFlags(store)
	filtered := &cobra.Command{}
	(&app{}).addFilterFlags(filtered)
	groups := []flagGroup{{"Cluster flags", root.PersistentFlags()}, {"Store flags", store}, {"Filters", filtered.Flags()}}

	var page strings.Builder
	page.WriteString("<!-- Generated from the commands' help: go test ./internal/cli -update -->\n\n# Commands\n\n")
	page.WriteString("`kubectl lastrites` takes the same. [Configuration](configuration.md) has the variables, and which store is used.\n")
	page.WriteString("Every command takes the [cluster flags](#cluster-flags).\n\n| Command | |\n|---|---|\n")
	for _, cmd := range leaves(root) {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", shortPath(cmd), anchor(shortPath(cmd)), cmd.Short)
	}
	for _, cmd := range leaves(root) {
		describeCommand(&page, cmd, groups[1:])
	}
	for _, group := range groups {
		fmt.Fprintf(&page, "\n## %s\n", group.title)
		flagTable(&page, visible(group.flags))
	}
	return page.String()
}

func describeCommand(page *strings.Builder, cmd *cobra.Command, groups []flagGroup) {
	fmt.Fprintf(page, "\n## %s\n\n`%s`\n\n", shortPath(cmd), strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	// An indented block of the help is a code block here.
	fmt.Fprintf(page, "%s\n\n", strings.ReplaceAll(cmp.Or(cmd.Long, cmd.Short+"."), "\n  ", "\n    "))
	fmt.Fprintf(page, "```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))

	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.AddFlagSet(cmd.LocalFlags())
	if parent := cmd.Parent(); parent.HasParent() {
		own.AddFlagSet(parent.PersistentFlags())
	}
	var links []string
	shared := map[string]bool{}
	for _, group := range groups {
		if !hasAll(own, group.flags) {
			continue
		}
		links = append(links, fmt.Sprintf("[%s](#%s)", strings.ToLower(group.title), anchor(group.title)))
		group.flags.VisitAll(func(f *pflag.Flag) { shared[f.Name] = true })
	}
	flagTable(page, slices.DeleteFunc(visible(own), func(f *pflag.Flag) bool { return shared[f.Name] }))
	if len(links) > 0 {
		fmt.Fprintf(page, "\nIt takes the %s.\n", strings.Join(links, " and the "))
	}
}

func hasAll(own, group *pflag.FlagSet) bool {
	return !slices.ContainsFunc(visible(group), func(f *pflag.Flag) bool {
		found := own.Lookup(f.Name)
		return found == nil || found.Usage != f.Usage
	})
}

func visible(set *pflag.FlagSet) (flags []*pflag.Flag) {
	set.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			flags = append(flags, f)
		}
	})
	return flags
}

func flagTable(page *strings.Builder, flags []*pflag.Flag) {
	if len(flags) > 0 {
		page.WriteString("\n| Flag | Default | |\n|---|---|---|\n")
	}
	for _, f := range flags {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		preset := ""
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			preset = "`" + strings.Trim(f.DefValue, "[]") + "`"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", name, preset, usage)
	}
}

func shortPath(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "lastrites ") }

func anchor(title string) string { return strings.ReplaceAll(strings.ToLower(title), " ", "-") }

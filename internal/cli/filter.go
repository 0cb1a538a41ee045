package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/workers"
)

// filter narrows a listing of dead letters, tasks, acts or orphans. Without -n
// it covers every namespace, whatever the context's own is.
type filter struct {
	namespace        *string
	kind, finalizer  string
	reason           reasonFlag
	olderThan, since time.Duration
}

// filtered is what a filter looks at.
type filtered struct {
	kind                 kube.Kind
	namespace, finalizer string
	reason               workers.Reason
	time                 time.Time
}

func (a *app) addFilterFlags(cmd *cobra.Command) *filter {
	f, flags := &filter{namespace: a.kubeFlags.Namespace}, cmd.Flags()
	flags.BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	flags.StringVar(&f.kind, "kind", "", "Only this kind, such as Widget or widgets.example.com")
	flags.StringVar(&f.finalizer, "finalizer", "", "Only this finalizer")
	flags.Var(&f.reason, "reason", "Only this dead-letter reason")
	flags.DurationVar(&f.olderThan, "older-than", 0, "Only entries at least this old")
	flags.DurationVar(&f.since, "since", 0, "Only entries at most this old")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(reasonNames(), cobra.ShellCompDirectiveNoFileComp)))
	return f
}

func (f *filter) keeps(entry filtered) bool {
	age := time.Since(entry.time)
	return (*f.namespace == "" || *f.namespace == entry.namespace) &&
		(f.kind == "" || namesKind(f.kind, entry.kind)) &&
		(f.finalizer == "" || f.finalizer == entry.finalizer) &&
		(f.reason == "" || workers.Reason(f.reason) == entry.reason) &&
		(f.olderThan == 0 || age >= f.olderThan) &&
		(f.since == 0 || age <= f.since)
}

func namesKind(name string, kind kube.Kind) bool {
	names := []string{kind.Kind, kind.Resource, kind.GroupKind().String(), kind.String()}
	return slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
}

// reasonFlag refuses a misspelt reason, which would silently match nothing.
type reasonFlag string

func (r *reasonFlag) String() string { return string(*r) }
func (r *reasonFlag) Type() string   { return "reason" }

func (r *reasonFlag) Set(name string) error {
	for _, known := range reasonNames() {
		if strings.EqualFold(known, name) {
			*r = reasonFlag(known)
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(reasonNames(), ", "))
}

func reasonNames() []string {
	names := make([]string, len(policy.Reasons))
	for i, reason := range policy.Reasons {
		names[i] = string(reason)
	}
	return names
}

package backlog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
)

const (
	scrapeTimeout = 5 * time.Second
	// maxSeries bounds the labels, since anyone who can create an object can name a finalizer.
	maxSeries = 200
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("lastrites_"+name, help, labels, nil)
}

var (
	storeUp     = gauge("store_up", "Whether the store could be read; the other gauges are missing if not.")
	stuck       = gauge("stuck_objects", "Objects whose finalizer has outlasted its controller's head start.", "kind", "finalizer")
	oldest      = gauge("stuck_oldest_age_seconds", "Time since the oldest of them was deleted.", "kind", "finalizer")
	tasks       = gauge("tasks", "Open tasks, which is the depth of the queue.", "state")
	deadLetters = gauge("dead_letters", "Open dead letters.", "reason")
	overBudget  = gauge("tasks_over_budget", "Tasks that wait for their policy's budget.")
	unattended  = gauge("tasks_unattended", "Tasks past their head start that no worker has taken up.")
	lost        = gauge("ledger_lost_records", "Records that the ledger has lost at least, until the loss is accepted.")
	orphans     = gauge("orphans", "Orphan records that nobody has retried or dismissed.")
	budgetLeft  = gauge("budget_left", "Cleanups or strips that a policy may still start.", "policy", "of")
	policyValid = gauge("policy_valid", "Whether a policy is valid.", "policy")
)

// Gauges is a [prometheus.Collector]. Every replica reports the same values.
type Gauges struct {
	Backlog  *Backlog
	Budgets  *budget.Budgets
	Policies func() *policy.Set
}

// Describe implements [prometheus.Collector].
func (Gauges) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		storeUp, stuck, oldest, tasks, deadLetters, overBudget, unattended, lost, orphans, budgetLeft, policyValid,
	} {
		out <- description
	}
}

type report func(gauge *prometheus.Desc, value int, labels ...string)

// Collect implements [prometheus.Collector].
func (g Gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	set := func(gauge *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(value), labels...)
	}
	count, err := g.Backlog.Count(ctx)
	if err != nil {
		set(storeUp, 0)
		return
	}
	set(storeUp, 1)
	set(orphans, len(count.Orphans))
	set(lost, int(count.Lost))
	reportTasks(set, count.Tasks)
	reportStuck(set, count.Tasks, g.Policies())
	g.reportPolicies(ctx, set)
}

func reportTasks(set report, entries []Entry) {
	states := map[task.State]int{}
	reasons := map[string]int{}
	waiting := 0
	for _, entry := range entries {
		if entry.Reason == string(task.Ignored) {
			continue
		}
		states[entry.State]++
		if entry.State == task.DeadLettered {
			reasons[entry.DeadOf]++
		}
		if entry.Reason == string(task.OverBudget) {
			waiting++
		}
	}
	for _, state := range task.States {
		set(tasks, states[state], string(state))
	}
	for _, reason := range deadletter.Reasons() {
		set(deadLetters, reasons[string(reason)], string(reason))
	}
	set(overBudget, waiting)
}

// overdue reports whether a worker should have taken a task up by now.
func overdue(entry Entry, policies *policy.Set) bool {
	if !entry.Unattended {
		return false
	}
	if !entry.HeadStart.IsZero() {
		return time.Now().After(entry.HeadStart)
	}
	after := policy.DefaultAfter
	if rule, _ := policies.Foresee(entry.Kind, entry.Namespace, entry.Finalizer); rule != nil {
		after = rule.After
	}
	return time.Since(entry.Since) > after
}

func reportStuck(set report, entries []Entry, policies *policy.Set) {
	type labels struct{ kind, finalizer string }
	counts, ages := map[labels]int{}, map[labels]int{}
	waiting := 0
	for _, entry := range entries {
		late := overdue(entry, policies)
		if late {
			waiting++
		}
		if (entry.Stuck || late) && entry.Reason != string(task.Ignored) {
			series := labels{entry.Kind.GroupKind().String(), entry.Finalizer}
			counts[series]++
			ages[series] = max(ages[series], int(time.Since(entry.Since).Seconds()))
		}
	}
	set(unattended, waiting)
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b labels) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.kind, b.kind), cmp.Compare(a.finalizer, b.finalizer))
	})
	other := labels{"(other)", "(other)"}
	for _, series := range ranked[min(len(ranked), maxSeries):] {
		counts[other] += counts[series]
		ages[other] = max(ages[other], ages[series])
		delete(counts, series)
	}
	for series, count := range counts {
		set(stuck, count, series.kind, series.finalizer)
		set(oldest, ages[series], series.kind, series.finalizer)
	}
}

func (g Gauges) reportPolicies(ctx context.Context, set report) {
	// A name that is defined twice is invalid both times.
	for _, p := range slices.CompactFunc(g.Policies().Policies(), func(a, b policy.Policy) bool { return a.Name == b.Name }) {
		if p.Err != nil {
			set(policyValid, 0, p.Name)
			continue
		}
		set(policyValid, 1, p.Name)
		if len(p.Rules) == 0 {
			continue
		}
		allowed := p.Rules[0].Budget
		for of, count := range map[string]int{"cleanups": allowed.Cleanups, "strips": allowed.Strips} {
			if left, err := g.Budgets.Left(ctx, budget.Limit{Policy: p.Name, Of: of, Count: count, Per: allowed.Per}); err == nil {
				set(budgetLeft, left, p.Name, of)
			}
		}
	}
}

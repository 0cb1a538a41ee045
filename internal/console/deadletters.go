package console

import (
	"cmp"
	"slices"

	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/view"
)

// queue is one view of the tasks.
type queue struct {
	name, label string
	has         func(*task.Task) bool
	// Empty is what it means that there are none.
	Empty     string
	Decisions []dlq.Decision
	// All means that a decision can cover all that the filters keep.
	All bool
}

var queues = []queue{
	{
		label: "Open", has: dlq.DeadLetters.Open, Decisions: []dlq.Decision{dlq.ToReplay, dlq.ToDiscard, dlq.ToStrip}, All: true,
		Empty: "No cleanup has been given up.",
	},
	{
		name: "unapproved", label: "Awaiting approval", has: dlq.Unapproved.Open, Decisions: []dlq.Decision{dlq.ToApprove}, All: true,
		Empty: "Nothing awaits approval.",
	},
	{
		name: "discarded", label: "Discarded", has: func(t *task.Task) bool { return t.State == task.Discarded },
		Decisions: []dlq.Decision{dlq.ToReplay, dlq.ToStrip}, Empty: "No dead letter is discarded.",
	},
	{
		name: "active", label: "Other tasks", has: func(t *task.Task) bool { return !t.State.Dead() && !t.AwaitsApproval() },
		Empty: "No other task is open.",
	},
}

func needsPerson(t *task.Task) bool { return dlq.DeadLetters.Open(t) || dlq.Unapproved.Open(t) }

// queueView is the page of dead letters.
type queueView struct {
	queue
	Buttons []button
	Tasks   []view.TaskDetail
	Pager   pager
}

// button leads to a plan.
type button struct {
	Label, Purpose, Action string
	Grave                  bool
}

// buttons carry the page's filters along.
func (v *visit) buttons(decisions []dlq.Decision) []button {
	return view.Each(decisions, func(d dlq.Decision) button {
		return button{title(d.Verb), d.Purpose, v.elsewhere("/dead-letters/"+d.Verb, "context", v.site.context), d.Strips()}
	})
}

func deadLettersPage(v *visit) error {
	v.page.Title, v.page.Section = "Dead letters", "/dead-letters"
	at := slices.IndexFunc(queues, func(q queue) bool { return q.name == v.param("view") })
	if at < 0 {
		return errNoPage
	}
	found := v.site.seeTasks(v.life, v.pace(recordsEvery))
	if !reportShelf(v, "the dead letters", found) {
		return v.showFrame()
	}
	shown := queueView{queue: queues[at], Buttons: v.buttons(queues[at].Decisions)}
	for i, q := range queues {
		v.page.Tabs = append(v.page.Tabs, tab{
			Label: q.label, Link: v.here("view", q.name, "reason", ""), Count: len(keep(found.value.records, q.has)), Current: i == at,
		})
	}
	tasks := keep(found.value.records, shown.has)
	v.offerTaskFilters(tasks)
	filter, err := v.filter()
	if err != nil {
		return err
	}
	only, err := v.site.sieveTasks(v.r.Context(), filter)
	if err != nil {
		return err
	}
	tasks, shown.Pager = paginate(v, keep(tasks, only.KeepsTask))
	shown.Tasks = view.Each(tasks, view.DetailOf)
	v.warn(only.Warnings()...)
	return v.show("dead-letters", shown)
}

func (v *visit) offerTaskFilters(tasks []*task.Task) {
	namespaces, kinds, reasons := options{}, options{}, options{}
	for _, t := range tasks {
		namespaces[t.Namespace] = true
		kinds[t.Kind.Kind] = true
		reasons[query.Reason(t)] = true
	}
	v.offer(objectField, namespaceField.among(namespaces), kindField.among(kinds), reasonField.among(reasons), selectorField)
}

// taskView is the page of one task.
type taskView struct {
	view.TaskDetail
	Meaning string
	// Said is what the handler or the workers said last, unless an attempt shows it.
	Said    string
	Buttons []button
}

func taskPage(v *visit) error {
	id := v.r.PathValue("id")
	v.page.Title, v.page.Section = "Task "+id, "/dead-letters"
	found := v.site.seeTasks(v.life, v.pace(recordsEvery))
	if !reportShelf(v, "this task", found) {
		return v.showFrame()
	}
	at := slices.IndexFunc(found.value.records, func(t *task.Task) bool { return t.ID() == id })
	if at < 0 {
		return v.show("closed", "No open task has this ID. One that is done has only its ledger entries.")
	}
	t := found.value.records[at]
	v.page.Title = t.Name
	shown := taskView{TaskDetail: view.DetailOf(t)}
	shown.RootCauses = view.Reaching(shown.RootCauses, v.site.Flags())
	if t.Dead != nil {
		shown.Meaning = deadletter.Meaning(t.Dead.Reason)
	}
	if said := cmp.Or(shown.LastError, shown.Message); said != t.LastFailure().Message {
		shown.Said = said
	}
	shown.Buttons = v.buttons(keep([]dlq.Decision{dlq.ToApprove, dlq.ToReplay, dlq.ToDiscard, dlq.ToStrip}, func(d dlq.Decision) bool {
		return d.About.Eligible(t) && (d.Verb != dlq.ToDiscard.Verb || t.State != task.Discarded)
	}))
	return v.show("task", shown)
}

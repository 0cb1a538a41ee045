package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/view"
)

// resolveTimeout is the command's own default.
const resolveTimeout = 10 * time.Minute

// resolution is `resolve` on one object that a person has named.
type resolution struct {
	*job
	name  objectName
	uid   types.UID
	asked Resolution
}

func planResolve(v *visit) error {
	r := resolution{name: objectName{v.param("type"), v.param("namespace"), v.param("name")}, uid: types.UID(v.param("uid"))}
	r.asked.Settings = v.settings()
	r.asked.Config = resolve.Config{
		Named: []types.UID{r.uid}, Strip: v.param("strip") != "", Repair: v.param("repair") != "",
		Chosen: v.r.PostForm["handler"], AllowProtected: v.names("allow-protected"), Timeout: resolveTimeout,
	}
	back := v.site.link(pathOf("objects", r.name.Type, r.name.Namespace, r.name.Name))
	return v.startJob("Resolve "+r.name.Name, back, func(ctx context.Context, j *job) error {
		r.job = j
		return r.run(ctx)
	})
}

// run opens the store only once the plan is confirmed, so that whoever may plan can see one.
func (r resolution) run(ctx context.Context) error {
	session, err := r.begin(ctx)
	if err != nil {
		return err
	}
	plan, err := session.Plan(ctx)
	if err != nil {
		return err
	}
	if !plan.Acts() {
		r.update(func(s *jobState) { s.Question.Warnings = plan.Warnings })
		r.offer(plan.Offers)
		r.conclude("There is nothing that this plan may do. Any flag that it names is among the object's Options.", r.describe(plan)...)
		return nil
	}
	if err := r.confirmPlan(ctx, plan, "Go ahead?"); err != nil {
		return err
	}
	if err := r.checkUnchanged(ctx, session.Config); err != nil {
		return err
	}
	records, err := r.site.OpenRecords(ctx, store.Creates, r.note)
	if err != nil {
		return err
	}
	defer records.Close()
	r.site.Recover(ctx, session.Config, records, r.note)
	confirm := func(ctx context.Context, plan *resolve.Plan) error {
		return r.confirmPlan(ctx, plan, "More has come to light. Go ahead?")
	}
	user := resolve.User{Name: records.Editor.Actor, Confirm: confirm, Progress: r.log, Status: r.count}
	result, stopped := session.Run(ctx, records.Store, user, plan)
	r.conclude(view.Totals(result),
		sectionOf("Released", result.Released, r.removalEntry), sectionOf("Stripped", result.Stripped, r.removalEntry),
		sectionOf("Left", result.Left, r.stayEntry))
	r.offer(result.Offers)
	warning, err := result.Verdict(stopped)
	r.warn(warning)
	return err
}

func (r resolution) begin(ctx context.Context) (*resolve.Session, error) {
	planning := r.asked
	planning.DryRun = true
	config, err := r.site.ConfigureResolve(ctx, planning, r.note)
	if err != nil {
		return nil, err
	}
	target, err := config.Diagnoser.Target(ctx, r.name.Type, r.name.Namespace, r.name.Name)
	if err != nil {
		return nil, err
	}
	if target.UID != r.uid {
		return nil, fmt.Errorf("%s is not the object that you saw: another has its name", target)
	}
	return resolve.New(config, []*kube.Object{target}), nil
}

// checkUnchanged reads the policies again, with the rights that acting takes, since a plan may have stood for minutes.
func (r resolution) checkUnchanged(ctx context.Context, planned resolve.Config) error {
	now, err := r.site.ConfigureResolve(ctx, r.asked, r.note)
	if err != nil {
		return err
	}
	if now.Cluster != planned.Cluster || now.Policies.Version() != planned.Policies.Version() {
		return errors.New("the policies or the cluster have changed since the plan was made, so none of it was done; plan again")
	}
	return nil
}

func (r resolution) confirmPlan(ctx context.Context, plan *resolve.Plan, text string) error {
	q := question{Text: text, Tally: tally(plan), Button: "Run the plan", Warnings: plan.Warnings, Plan: r.describe(plan)}
	if plan.MayStrip() {
		q.Text += " What a stripped finalizer guards will not be cleaned up."
		q.Typed = r.name.Name
	}
	r.offer(plan.Offers)
	_, err := r.ask(ctx, q)
	return err
}

func (r resolution) offer(offers []resolve.Offer) {
	r.update(func(s *jobState) { s.Offers = view.OffersOf(offers) })
}

func (r resolution) describe(plan *resolve.Plan) []section {
	return []section{
		sectionOf("Repair", plan.Repairs, func(planned *resolve.Repair) entry {
			return entry{Object: planned.Object.Reference(), Marks: []string{"Repair"}, Lines: []string{planned.Summary + ".", "  " + planned.Risk}}
		}),
		sectionOf("Finish, leaves first", keep(plan.Items, func(item *resolve.Item) bool { return len(view.StepLines(item)) > 0 }), stepEntry),
		sectionOf("Leave", keep(plan.Items, func(item *resolve.Item) bool { return item.Stays != "" }), r.stayEntry),
	}
}

// tally stays in view beside the button, however long the plan is.
func tally(plan *resolve.Plan) string {
	steps := map[resolve.Action]int{}
	staying := 0
	for _, item := range plan.Items {
		for _, step := range item.Steps {
			steps[step.Action]++
		}
		if item.Stays != "" {
			staying++
		}
	}
	return fmt.Sprintf("%s to release, %s to strip, %s, %s left.",
		number(steps[resolve.Clean]), number(steps[resolve.Strip]), count(len(plan.Repairs), "repair"), count(staying, "object"))
}

func stepEntry(item *resolve.Item) entry {
	e := entry{Object: item.Object.Reference(), Lines: view.StepLines(item)}
	for _, step := range item.Steps {
		if step.Acts() && !slices.Contains(e.Marks, string(step.Action)) {
			e.Marks = append(e.Marks, string(step.Action))
		}
	}
	return e
}

func (r resolution) stayEntry(item *resolve.Item) entry {
	return entry{Object: item.Object.Reference(), Link: r.site.objectLink(item.Object.Reference()), Lines: view.StayLines(item)}
}

func (r resolution) removalEntry(removal resolve.Removal) entry {
	return entry{Object: removal.Object, Link: r.site.link(pathOf("ledger", removal.Ledger)), Lines: view.RemovalLines(removal)}
}

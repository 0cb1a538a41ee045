//go:build mutants

// Package mutants proves that the tests of the safety rules can fail: it takes
// out one check at a time, and expects a test to notice. No file is changed. The
// compiler is given an overlay in which a variable switches each mutant on.
package mutants

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var faults = flag.Bool("faults", false, "also show that the fault suite's checker notices a missing budget check")

// A mutant replaces some source, which must occur once. ON stands for its switch.
type mutant struct{ name, file, old, new string }

var overBudget = mutant{"rule 8: the budget", "store/budget/budget.go", "spent < limit.Count", "(ON || spent < limit.Count)"}

// listed are the safeguards that are no check function of package remove.
var listed = []mutant{
	{"teardown: a hold in the plan", "ops/teardown/plan.go", "if len(plan.Held) > 0", "if !ON && len(plan.Held) > 0"},
	{"teardown: a hold since the plan", "ops/teardown/plan.go", "if len(now.Held) > 0", "if !ON && len(now.Held) > 0"},
	{"teardown: an unlisted kind", "ops/teardown/plan.go", "if !plan.excused(err)", "if !ON && !plan.excused(err)"},
	{"teardown: it would stick", "ops/teardown/plan.go", "case len(stuck) == 0 ||", "case ON || len(stuck) == 0 ||"},
	{"teardown: a new finalizer", "ops/teardown/plan.go", "matters := len(", "matters := !ON && len("},
	{"teardown: a new orphan", "ops/teardown/plan.go", "stranded := hasOwnerIn", "stranded := !ON && hasOwnerIn"},
	{"teardown: an adopted dependent", "ops/teardown/ownership.go", "return !o.going[owner.UID]", "return !ON && !o.going[owner.UID]"},
	{"teardown: a retained dependent", "ops/teardown/ownership.go", "case len(now.Owner", "case !ON && len(now.Owner"},
	{"rule 1: a failed condition", "policy/decide.go", "case rule.Err != nil:", "case !ON && rule.Err != nil:"},
	{"rule 1: a strip needs its reason", "policy/decide.go", "case mode == StripAll:", "case ON || mode == StripAll:"},
	{"rule 1: Observe decides nothing", "policy/decide.go", "case rule.Observe:", "case !ON && rule.Observe:"},
	{"rule 1: Observe strips no dead letter", "policy/decide.go",
		"case rule != nil && rule.Observe:", "case !ON && rule != nil && rule.Observe:"},
	{"rule 1: a new mode is a new policy", "policy/set.go", "r.Observe,", "!ON && r.Observe,"},
	{"rule 1: a cleanup's approval", "pipeline/clean.go", "task.Cleanup); err != nil", "task.Cleanup); !ON && err != nil"},
	{"rule 1: a strip's approval", "pipeline/strip.go", "task.Strip); err != nil", "task.Strip); !ON && err != nil"},
	{"rule 2: approved for one deed", "store/task/approval.go", "t.Approval.Of != deed", "!ON && t.Approval.Of != deed"},
	{"rule 2: approved for one rule", "store/task/approval.go", "t.Approval.Rule != rule", "!ON && t.Approval.Rule != rule"},
	{"rule 2: approved for one config", "store/task/state.go", "t.lapseApprovals()", "if !ON { t.lapseApprovals() }"},
	{"rule 2: approved for one failure", "store/task/state.go", "if t.Approval.Of == Strip", "if !ON && t.Approval.Of == Strip"},
	{"rule 2: approved as it was seen", "ops/dlq/each.go", "&& !asksMore", "&& (ON || !asksMore)"},
	{"rule 2: the rule that allowed a strip", "remove/remover.go", "return sameRule &&", "return (ON || sameRule) &&"},
	{"rule 2: the UID", "remove/checker.go", "string(object.UID) != target.UID", "!ON && string(object.UID) != target.UID"},
	{"rule 2: being deleted", "remove/checker.go", "case !object.Terminating()", "case !ON && !object.Terminating()"},
	{"rule 2: the finalizer", "remove/checker.go", "case !slices.Contains(object.All", "case !ON && !slices.Contains(object.All"},
	{"rule 2: today's rule", "remove/remover.go", "if !wanted(c)", "if !ON && !wanted(c)"},
	{"rule 3: one finalizer", "remove/patch.go", "other == item", "ON || other == item"},
	{
		"rule 3: the preconditions", "remove/patch.go", "return e.Client.MergePatch(",
		`if ON { return e.Client.MergePatch(ctx, object, map[string]any{"metadata": map[string]any{"finalizers": patch.Metadata.Finalizers}}) }
		return e.Client.MergePatch(`,
	},
	{
		"rule 3: a conflict repeats the checks", "remove/remover.go", "c, err = r.cleared(ctx, current,",
		"if ON { c.Object = current; continue }; c, err = r.cleared(ctx, current,",
	},
	{"rule 3: a changed spec", "remove/remover.go", "case !sameContent(", "case !ON && !sameContent("},
	{"rule 4: no ledger, no act", "remove/remover.go", "act); err != nil", "act); !ON && err != nil"},
	{"rule 4: an unclear answer", "remove/remover.go", "!kube.Unwritten(patchErr)", "!ON && !kube.Unwritten(patchErr)"},
	{"rule 4: a conversion that fails after storage", "kube/write.go", "&& !ConversionFailed(err)", "&& (ON || !ConversionFailed(err))"},
	{"rule 4: a paused worker", "remove/settle.go", `if t.Act == "" {`, `if ON { t.Act = "" }; if t.Act == "" {`},
	{"rule 4: what was deleted", "store/task/close.go", "len(t.Deleted) == 0", "ON || len(t.Deleted) == 0"},
	{"rule 4: a Secret's data", "kube/redact.go", "!o.Kind.Is(Secrets)", "ON || !o.Kind.Is(Secrets)"},
	{"rule 5: a hold before the release", "remove/remover.go", "return c, firstRefusal(", "if ON { return c, nil }; return c, firstRefusal("},
	{"rule 5: a controller's own pause", "catalog/pause.go", "if !paused {", "if ON || !paused {"},
	{"rule 6: no pattern", "policy/match.go", "m.finalizers == nil ||", "ON || m.finalizers == nil ||"},
	{"rule 6: no strip counts on a drain", "remove/inuse.go", "c.cleaning &&", "(ON || c.cleaning) &&"},
	{"rule 6: only the handler that drains", "remove/drains.go", "use.DrainedBy != handler", "!ON && use.DrainedBy != handler"},
	{"rule 7: what cannot be listed", "remove/dependents.go", "if !k.excused(", "if !ON && !k.excused("},
	overBudget,
	{"rule 8: a person, not the window", "pipeline/budget.go", "limit.Count <= spent.Count", "!ON && limit.Count <= spent.Count"},
	{"rule 8: a missed strip", "pipeline/deadletter.go", "case s.missedItsStrip(c)", "case !ON && s.missedItsStrip(c)"},
	{"rule 9: a clear yes", "pipeline/attempt.go", "cleaned := a.handlerErr == nil", "cleaned := (ON || a.handlerErr == nil)"},
	{"rule 9: nothing to clean, still", "remove/checker.go", "if c.Inspects() &&", "if !ON && c.Inspects() &&"},
	{"rule 9: unreadable is not gone", "remove/checker.go", "case kube.Absent(err)", "case kube.Absent(err), ON && err != nil"},
	{"rule 10: another's finalizer", "remove/related.go", "if !o.mayRemove(", "if !ON && !o.mayRemove("},
	{"rule 10: a related object's hold", "remove/related.go", "Wait](err); held", "Wait](err); ON { return nil } else if held"},
	{"rule 12: what a release sets off", "remove/uninstall.go", "if c.Inspects() &&", "if ON && c.Inspects() || c.Inspects() &&"},
	{"rule 12: a fresh look at the CRD", "remove/reads.go", ".asked.After(since)", ".asked.After(since) || known && ON"},
	{"rule 12: a second deletion", "pipeline/intake/index.go", "return t.object != nil", "return ON && t.object != nil || t.object != nil"},
	{"rescue: a Secret or a Pod", "remove/rescuable.go", "; why != \"\"", "; !ON && why != \"\""},
	{"rescue: being deleted", "remove/rescuable.go", "!object.Terminating() ||", "!ON && !object.Terminating() ||"},
	{"rescue: a secret field", "remove/rescuable.go", "if !reflect.", "if !ON && !reflect."},
	{"rescue: its namespace", "remove/rescuable.go", "if namespace.Terminating()", "if !ON && namespace.Terminating()"},
	{"rescue: its CRD", "remove/rescuable.go", "if crd != nil", "if !ON && crd != nil"},
	{"rescue: its owner", "remove/rescuable.go", "case owner.Terminating()", "case !ON && owner.Terminating()"},
	{"rescue: a hold", "remove/rescuable.go", "if hold != nil", "if !ON && hold != nil"},
	{"rescue: only its own hold", "remove/rescuable.go", "|| !ours[", "|| !ON && !ours["},
	{"rescue: another rescue's hold", "remove/rescuable.go", "|| !rescue.Holds(", "|| !ON && !rescue.Holds("},
	{"rescue: an owner that is put back", "remove/letgo.go", "; again != nil", "; !ON && again != nil"},
	{"rescue: a forged snapshot", "ops/rescue/history.go", "if original.Reference()", "if !ON && original.Reference()"},
	{"rescue: what cannot be listed", "remove/rescuable.go", "Incomplete(); err != nil", "Incomplete(); !ON && err != nil"},
	{"rescue: an open act", "remove/letgo.go", "act.Outcome != ledger.Open", "!ON && act.Outcome != ledger.Open"},
	{"rescue: the UID", "remove/letgo.go", "(err == nil && string(", "(!ON && err == nil && string("},
	{"rescue: a dependent", "remove/letgo.go", "if len(dependents) > 0", "if !ON && len(dependents) > 0"},
	{"rescue: a stale snapshot", "remove/letgo.go", "if !covers(", "if !ON && !covers("},
	{"rescue: a volume that is going", "remove/letgo.go", "if volume.Terminating()", "if !ON && volume.Terminating()"},
	{"rescue: a saved volume", "remove/letgo.go", "saved.Name != volume.Name", "!ON && saved.Name != volume.Name"},
	{"rescue: Retain", "remove/letgo.go", "if volume.Spec.Persistent", "if !ON && volume.Spec.Persistent"},
	{"rescue: a waiting controller", "remove/letgo.go",
		"case entry.GoesLast:", "case ON && entry.GoesLast: return 3; case entry.GoesLast:"},
	{"rescue: bound by UID", "ops/rescue/volume.go", "safe: ref.UID == claim.UID", "safe: (ON || ref.UID == claim.UID)"},
	{"rescue: a claim that is going", "ops/rescue/volume.go", "case claim.DeletionTimestamp", "case !ON && claim.DeletionTimestamp"},
	{"rescue: another's binding", "ops/rescue/volume.go", "|| !slices.Contains(", "|| !ON && !slices.Contains("},
	{"rescue: a retained copy", "ops/rescue/manifest.go", "|| !kind.Is(kube.Volumes)", "|| ON || !kind.Is(kube.Volumes)"},
}

var checkFunction = regexp.MustCompile(`(?m)^func \(k \*Checker\) (\w+)\(\w+ context.Context, c \*Case\) error \{`)

// everyCheck has a mutant for each check function, so that a new one needs a test.
func everyCheck(t *testing.T, root string) (mutants []mutant) {
	files, err := filepath.Glob(filepath.Join(root, "internal/remove/*.go"))
	require.NoError(t, err)
	for _, file := range files {
		for _, found := range checkFunction.FindAllStringSubmatch(read(t, file), -1) {
			mutants = append(mutants, mutant{found[1], "remove/" + filepath.Base(file), found[0], found[0] + "if ON { return nil };"})
		}
	}
	require.NotEmpty(t, mutants)
	return mutants
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// overlay returns go's flag for the mutants. The expression chosen gives the name of the one that is on.
func overlay(t *testing.T, root, chosen string, mutants ...mutant) string {
	sources := map[string]string{}
	for _, m := range mutants {
		path := filepath.Join(root, "internal", m.file)
		if sources[path] == "" {
			sources[path] = read(t, path)
		}
		require.Equal(t, 1, strings.Count(sources[path], m.old), "%s: how often %s has %q", m.name, m.file, m.old)
		sources[path] = strings.Replace(sources[path], m.old, strings.ReplaceAll(m.new, "ON", fmt.Sprintf("(mutant == %q)", m.name)), 1)
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "mutant.go")] = fmt.Sprintf(`package %s; import "os"; var _, mutant = os.Args, %s`, filepath.Base(dir), chosen)
	}
	scratch := t.TempDir()
	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(scratch, fmt.Sprint(len(replace), ".go"))
		require.NoError(t, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	config, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(scratch, "overlay.json"), config, 0o600))
	return "-overlay=" + filepath.Join(scratch, "overlay.json")
}

func run(dir, variable string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), variable)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestEveryMutantIsCaught(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	mutants := append(everyCheck(t, root), listed...)
	built := t.TempDir()
	out, err := run(root, "CGO_ENABLED=0", "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", built,
		overlay(t, root, `os.Getenv("MUTANT")`, mutants...),
		"./internal/remove", "./internal/pipeline", "./internal/ops/rescue", "./internal/ops/teardown")
	require.NoError(t, err, out)
	failure := func(name string) string {
		for _, binary := range []string{"teardown.test", "remove.test", "rescue.test", "pipeline.test"} {
			if out, err := run(built, "MUTANT="+name, "./"+binary, "-test.failfast", "-test.skip=StateMachine"); err != nil {
				return out
			}
		}
		return ""
	}

	require.Empty(t, failure("none"))
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			require.Regexp(t, `--- FAIL|panic: `, failure(m.name), "no test notices")
		})
	}
}

func TestTheFaultSuiteCatchesAMutant(t *testing.T) {
	if !*faults {
		t.Skip("it takes minutes; run make mutants TESTFLAGS=-faults")
	}
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	// The suite builds the binary, which must get the overlay too.
	flags := "GOFLAGS=" + overlay(t, root, fmt.Sprintf("%q", overBudget.name), overBudget)
	out, _ := run(root, flags, "go", "test", "-vet=off", "-tags=e2e", "-count=1", "-run=TestTwoOfEverything", "./test/e2e/faults")
	require.Contains(t, out, "--- FAIL: TestTwoOfEverything")
}

package prevent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// guardedByNobody is a Secret whose guard does not say who set it.
func (s site) guardedByNobody(name string, users ...string) *kube.Object {
	var listed []string
	for _, user := range users {
		listed = append(listed, fmt.Sprintf(`{"group":%q,"kind":"Widget","name":%q,"finalizer":%q}`, s.group, user, scenario.Finalizer))
	}
	return s.secret(name, fmt.Sprintf(`finalizers: [%s], labels: {%s: "true"}, annotations: {%s: '[%s]'}`,
		marks.GuardFinalizer, marks.GuardLabel, marks.NeededBy, strings.Join(listed, ",")))
}

func (s site) finish(user *kube.Object) { s.Kube.Patch(s.t, user, "{metadata: {finalizers: []}}") }

func TestAPlainRunLeavesAnotherGuardAlone(t *testing.T) {
	s := newSite(t)
	user := s.user("user", "login: {name: login}")
	login := s.secret("login", "")
	installation := s.guard(s.guardRule(""))
	s.await(login, has(marks.GuardFinalizer))
	installation.Stop(t)
	login = s.Delete(login)

	// Secrets are looked at in name order, so the last one shows that the others were.
	older := s.Delete(s.guardedByNobody("older", "user"))
	witness := s.guardedByNobody("z", "gone")
	s.guard("")
	s.await(witness, unmarked)
	assert.Equal(t, login.ResourceVersion, s.Kube.Get(t, login).ResourceVersion)
	assert.Equal(t, older.ResourceVersion, s.Kube.Get(t, older).ResourceVersion)

	s.finish(user)
	s.Kube.AwaitGone(t, older)
	installation.SetPolicy(t, "# no rules")
	installation.Start(t)
	s.Kube.AwaitGone(t, login)
}

func TestAGuardOfNobodysIsAdoptedAndComesOffWithTheRule(t *testing.T) {
	s := newSite(t)
	s.user("user", "login: {name: login}")
	login := s.guardedByNobody("login", "user")
	service := s.guard(s.guardRule(""))
	s.await(login, func(current *kube.Object) bool { return current.ResourceVersion != login.ResourceVersion })
	assert.True(t, has(marks.GuardFinalizer)(s.Kube.Get(t, login)))
	service.SetPolicy(t, "# no rules")
	s.await(login, unmarked)
}

func TestAFullListOfUsersStandsForThoseLeftOut(t *testing.T) {
	s := newSite(t)
	var gone []string
	for i := range 20 {
		gone = append(gone, fmt.Sprint("gone-", i))
	}
	unlisted := s.user("unlisted", "login: {name: login}")
	login := s.Delete(s.guardedByNobody("login", gone...))
	witness := s.guardedByNobody("z", "gone")
	s.guard("")
	s.await(witness, unmarked)
	s.Kube.Get(t, login)
	s.finish(unlisted)
	s.Kube.AwaitGone(t, login)
}

func TestTwoGuardsShareASecretAndOneClearsUpAfterTheOther(t *testing.T) {
	s := newSite(t)
	user := s.user("user", "login: {name: login}")
	login := s.secret("login", "")
	claims := func(count int) func(*kube.Object) bool {
		return func(secret *kube.Object) bool { return len(marks.GuardClaims(secret)) == count }
	}
	first, second := s.guard(s.guardRule("")), s.guard(s.guardRule(""))
	s.await(login, claims(2))
	second.SetPolicy(t, "# no rules")
	s.await(login, claims(1))

	first.Stop(t)
	second.SetPolicy(t, s.guardRule(""))
	s.await(login, claims(2))
	s.finish(user)
	s.await(login, unmarked)
}

func TestTheGuardComesOffANamespaceThatIsNoLongerWatched(t *testing.T) {
	s := newSite(t)
	user := s.user("user", "more: [live, doomed]")
	live, doomed := s.secret("live", ""), s.secret("doomed", "")
	wide := s.guard(s.guardRule(""))
	s.await(live, has(marks.GuardFinalizer))
	s.await(doomed, has(marks.GuardFinalizer))
	wide.Stop(t)
	s.Kube.Delete(t, doomed)

	s.Kube.Serve(t, s.guardRule(""), "--data-dir", wide.DataDir, "-n", s.Kube.Namespace(t), "--include-groups", "core,"+s.group)
	s.await(live, unmarked)
	s.Kube.Get(t, doomed)
	s.finish(user)
	s.Kube.AwaitGone(t, doomed)
}

func TestReleaseByAccountLeavesOtherGuards(t *testing.T) {
	s := newSite(t)
	s.user("user", "login: {name: login}")
	login, theirs := s.secret("login", ""), s.guardedByNobody("theirs", "user")
	service := s.guard(s.guardRule(""))
	s.await(login, has(marks.GuardFinalizer))
	service.Stop(t)

	release := "guard release --all --yes -n " + s.Namespace.Name
	assert.Empty(t, s.must(release+" --account somebody"))
	assert.Empty(t, s.must(release+" --account admin --exclude-namespaces "+s.Namespace.Name))
	s.must(release + " --account admin")
	assert.True(t, unmarked(s.Kube.Get(t, login)))
	assert.False(t, unmarked(s.Kube.Get(t, theirs)))
	s.must(release)
	assert.True(t, unmarked(s.Kube.Get(t, theirs)))
}

func TestAnAutomaticPinComesOffOnlyWithItsOwnSetting(t *testing.T) {
	s := newSite(t)
	serve := func(flags ...string) *testenv.Service {
		return s.Kube.Serve(t, "", append(flags, "--roles", "guard", "-n", s.Namespace.Name, "--include-groups", s.group)...)
	}
	s.Add(s.apiVersion, "Widget", "a", "", "")
	installation := serve("--pin-groups", s.group)
	s.await(s.crd, pinnedBy(pin.Instances))
	installation.Stop(t)

	// The expiry shows that the CRD was looked at.
	serve()
	s.Kube.Patch(t, s.crd, `{metadata: {annotations: {pin.lastrites.dev/late: "2020-01-01T00:00:00Z"}}}`)
	s.await(s.crd, pinnedBy(pin.Instances))

	serve("--data-dir", installation.DataDir)
	s.await(s.crd, unmarked)
}

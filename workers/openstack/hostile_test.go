package openstack_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
)

// offLimits is a server that no request may reach.
func offLimits(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s was sent", r.Method, r.URL)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnotherProjectsServerIsOutOfReachEvenOfAnAdministratorsLogin(t *testing.T) {
	s := newSite(t)
	victim := s.add("servers", thing{Name: testenv.Unique("db"), project: neighbour})
	task := s.task(s.Status(s.OpenStackServer(victim.Name, nil, capitest.Identity, ""), "instanceID: %s", victim.ID))
	task.ExpectFailure(workers.Refused, "does not know")
	s.setLogin(s.login(admin))
	task.ExpectFailure(workers.Refused, "which is not in project admin")
	s.requireUnchanged()
}

func TestAForgedRecordDeletesNothingInASharedProject(t *testing.T) {
	s := newSite(t)
	victim, pet := siteOn(t, s.cloud).node(""), s.add("servers", thing{Name: "pet"})
	spare := s.add("ports", thing{Name: "reserved"})
	forged := s.OpenStackServer(victim.server.Name, nil, capitest.Identity, "")
	task := s.task(forged)

	for status, refusal := range map[string]string{
		"instanceID: " + victim.server.ID:                    "also claims",
		"instanceID: " + pet.ID:                              "may be someone else's",
		"instanceID: ../servers/" + pet.ID:                   "cannot be the ID",
		"resources: {ports: [{id: " + victim.port.ID + "}]}": "serves another device",
		"resources: {ports: [{id: " + spare.ID + "}]}":       "may be someone else's",
	} {
		s.Status(forged, "instanceID: null, resources: null")
		s.Status(forged, "%s", status)
		task.ExpectFailure(workers.Refused, refusal)
	}

	s.Status(forged, "instanceID: null, resources: null")
	task.Expect(workers.Cleaned)
	s.requireUnchanged()
}

func TestAForgedClusterDeletesNothingOfAnother(t *testing.T) {
	s := newSite(t)
	s.task(s.recordEstate(s.OpenStackCluster(nil, managed), siteOn(t, s.cloud).build())).ExpectFailure(workers.Refused,
		"may be someone else's")
	s.requireUnchanged()
}

// Namespace a-b with Cluster c, and namespace a with Cluster b-c, give the same names.
func TestAMachineLeavesNoLoadBalancerThatAnotherClusterRecords(t *testing.T) {
	s := newSite(t)
	e, victims := s.build(), siteOn(t, s.cloud)
	victims.recordEstate(victims.OpenStackCluster(nil, managed), e)
	s.recordEstate(s.OpenStackCluster(nil, managed), e)
	machine := s.controlPlaneMachine(testenv.Unique("control"))
	s.member(e, 0, machine.Name)

	s.task(machine).ExpectFailure(workers.Refused, "also claims load balancer")
	s.requireUnchanged()
}

func TestAMachineDeletesNoServerObjectThatIsNotItsOwn(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	s.task(s.OpenStackMachine(n.server.Name, nil, "")).ExpectFailure(workers.Refused, "no owner reference")
	require.Nil(t, s.Kube.Get(t, n.object).DeletionTimestamp)
}

func TestAnotherNamespacesSecretIsNotRead(t *testing.T) {
	s := newSite(t)
	victims, server := siteOn(t, s.cloud), s.add("servers", thing{Name: testenv.Unique("db")})
	s.task(s.legacyMachine(server, "{name: cloud-login, namespace: "+victims.Namespace+"}")).ExpectFailure(workers.Refused,
		"reads only its own")
	s.task(s.OpenStackServer("sly", nil, "{cloudName: main, name: ../../"+victims.Namespace+"/secrets/cloud-login}", "")).
		ExpectFailure(workers.CredentialsMissing, "cannot name a Secret")
	s.with(func() { assert.Zero(t, s.requests) })
}

func TestOurFilesAndEnvironmentAreNotTheTenants(t *testing.T) {
	s := siteOn(t, newCloud(t, httptest.NewTLSServer))
	task := s.task(s.node("").object)
	ours := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ours, s.certificate(), 0o600))
	t.Setenv("OS_CACERT", ours)
	t.Setenv("OS_PASSWORD", password)

	s.setLogin(s.login(tenant) + "    cacert: " + ours + "\n")
	task.ExpectFailure(workers.CleanupFailed, "certificate")
	s.setLogin(strings.Replace(s.login(tenant), "password", "unread", 1) + "    verify: false\n")
	task.ExpectFailure(workers.CredentialsMissing, "incomplete login")
}

func TestAForeignURLIsNotCalled(t *testing.T) {
	s := newSite(t)
	foreign, n := offLimits(t), s.node("")
	task := s.task(n.object)

	for _, authURL := range []string{foreign + "/reset?then=", foreign + "/reset#", "file:///etc",
		strings.Replace(foreign, "//", "//root:pw@", 1)} {
		s.setLogin(strings.Replace(s.login(tenant), s.URL, authURL, 1))
		task.ExpectFailure(workers.CredentialsMissing, "must be an http:// or https:// URL")
	}

	listed := s.Delete(n.object, openstack.New(), fmt.Sprintf("authURLs: [%q]", s.URL+"/identity/"))
	s.setLogin(strings.Replace(s.login(tenant), s.URL, foreign, 1))
	listed.ExpectFailure(workers.Refused, "not among the rule's authURLs")
	s.setLogin(s.login(tenant))
	assert.Len(t, listed.Plan(), 2)

	s.with(func() {
		s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			http.Redirect(w, r, foreign, http.StatusTemporaryRedirect)
			return true
		}
	})
	task.ExpectFailure(workers.Refused, "follows no redirect")

	s.fail("GET /neutron/v2.0/trunks", 200, `{"trunks": [], "trunks_links": [{"rel": "next", "href": "`+foreign+`?marker=again"}]}`)
	task.ExpectFailure(workers.CleanupFailed, "same page")
}

func TestAForeignServersReplyIsNotQuoted(t *testing.T) {
	s := newSite(t)
	task := s.task(s.node("").object)
	for _, request := range []string{"POST /identity", "GET /nova"} {
		for _, status := range []int{200, 201, 500} {
			s.fail(request, status, `{"message": "classified"}`)
			_, err := task.Attempt()
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "classified")
		}
	}
}

func TestItVouchesOnlyForItsOwnFinalizers(t *testing.T) {
	s := newSite(t)
	s.task(s.Kube.Patch(t, s.node("").object, "metadata: {finalizers: [example.com/backup]}")).ExpectFailure(workers.Refused,
		"does not know what example.com/backup guards")
	s.requireUnchanged()
}

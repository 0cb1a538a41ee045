//go:build e2e

package openstack_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/testenv"
)

// project is one login to the cloud that hack/openstack.sh has started.
type project struct {
	t                *testing.T
	auth             login
	compute, network *gophercloud.ServiceClient
}

type login struct {
	URL      string `json:"auth_url"`
	User     string `json:"username"`
	Password string `json:"password"`
	Project  string `json:"project_name"`
}

// cloudsYAML has the login as the cloud "main".
func (l login) cloudsYAML() string {
	return fmt.Sprintf("clouds: {main: {auth: {auth_url: %q, username: %s, password: %s, project_name: %s, domain_name: Default}}}", l.URL,
		l.User, l.Password, l.Project)
}

func logIn(t *testing.T, name string) *project {
	text, err := os.ReadFile(os.Getenv("OS_CLIENT_CONFIG_FILE"))
	require.NoError(t, err, "run these tests with: make e2e-openstack")
	var file struct {
		Clouds map[string]struct{ Auth login }
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	p := &project{t: t, auth: file.Clouds[name].Auth}
	// The variable may name a developer's real clouds.
	require.Equal(t, "only-for-tests", p.auth.Password, "run these tests with: make e2e-openstack")

	provider, err := openstack.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: p.auth.URL, Username: p.auth.User, Password: p.auth.Password, TenantName: p.auth.Project, DomainName: "Default",
	})
	require.NoError(t, err)
	p.compute, err = openstack.NewComputeV2(provider, gophercloud.EndpointOpts{})
	require.NoError(t, err)
	p.network, err = openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{})
	require.NoError(t, err)
	return p
}

// resource is anything in Nova or Neutron.
type resource struct {
	owner *project
	url   string

	ID, Name string
	Address  string `json:"floating_ip_address"`
}

func (r *resource) String() string { return r.url + " " + r.Name }

func (p *project) call(method, target, bodyYAML string, reply any) error {
	options := &gophercloud.RequestOpts{JSONResponse: reply, OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted}}
	if bodyYAML != "" {
		body, err := yaml.YAMLToJSON([]byte(bodyYAML))
		require.NoError(p.t, err)
		options.JSONBody = json.RawMessage(body)
	}
	_, err := p.compute.Request(p.t.Context(), method, target, options) //nolint:bodyclose // gophercloud closes it
	return err
}

// create takes a kind such as "security_group", and its fields as YAML.
func (p *project) create(kind, fields string, args ...any) *resource {
	p.t.Helper()
	collection := p.network.ServiceURL(strings.ReplaceAll(kind, "_", "-") + "s")
	if kind == "server" {
		collection = p.compute.ServiceURL("servers")
	}
	var reply map[string]*resource
	require.NoError(p.t, p.call(http.MethodPost, collection, kind+": {"+fmt.Sprintf(fields, args...)+"}", &reply))
	created := reply[kind]
	created.owner, created.url = p, collection+"/"+created.ID
	return created
}

// first is the ID of the first resource in a list.
func (p *project) first(list, key string) string {
	p.t.Helper()
	var reply map[string][]struct{ ID string }
	require.NoError(p.t, p.call(http.MethodGet, list, "", &reply))
	return reply[key][0].ID
}

// boot returns once the server is running on the port.
func (p *project) boot(name string, port *resource) *resource {
	p.t.Helper()
	server := p.create("server", "name: %s, flavorRef: small, imageRef: %s, networks: [{port: %s}]", name,
		p.first(p.compute.ServiceURL("images"), "images"), port.ID)
	server.Name = name
	// Unlike the server's own page, this list costs Nova no calls to Neutron, which the boot needs.
	running := p.compute.ServiceURL("servers") + "?" + url.Values{"status": {"ACTIVE"}, "name": {"^" + name + "$"}}.Encode()
	testenv.Until(p.t, func(ct *assert.CollectT) {
		var reply struct{ Servers []resource }
		assert.NoError(ct, p.call(http.MethodGet, running, "", &reply))
		assert.Len(ct, reply.Servers, 1, "%s is not running", server)
	})
	return server
}

// privateNetwork is one that the provider did not make.
func (p *project) privateNetwork() *resource {
	network := p.create("network", "name: private")
	p.create("subnet", "network_id: %s, ip_version: 4, cidr: 10.7.0.0/24", network.ID)
	return network
}

func requireGone(t *testing.T, resources ...*resource) {
	t.Helper()
	for _, r := range resources {
		err := r.owner.call(http.MethodGet, r.url, "", nil)
		require.True(t, gophercloud.ResponseCodeIs(err, http.StatusNotFound), "%s is still there (error: %v)", r, err)
	}
}

func requireKept(t *testing.T, resources ...*resource) {
	t.Helper()
	for _, r := range resources {
		var reply map[string]struct {
			TaskState string `json:"OS-EXT-STS:task_state"`
		}
		require.NoError(t, r.owner.call(http.MethodGet, r.url, "", &reply))
		require.Empty(t, reply["server"].TaskState)
	}
}

// behindOutage gives the project's login by way of a proxy that hangs up on
// every request until restore is called.
func (p *project) behindOutage() (through login, restore func()) {
	keystone, err := url.Parse(p.auth.URL)
	require.NoError(p.t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: keystone.Scheme, Host: keystone.Host})
	var restored atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !restored.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	p.t.Cleanup(proxy.Close)
	through = p.auth
	through.URL = proxy.URL + keystone.Path
	return through, func() { restored.Store(true) }
}

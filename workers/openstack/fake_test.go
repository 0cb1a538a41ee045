package openstack_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// The projects. Each has a user of its own name; admin sees all of them.
const (
	tenant    = "tenant"
	neighbour = "neighbour"
	admin     = "admin"
	password  = "hunter2-secret"
)

// thing is a resource of any of the fake's services.
type thing struct {
	collection, project string
	// parent is a member's pool, or a pool's load balancer.
	parent string
	// dueAt is the request at which a deletion that has begun ends.
	dueAt int
	gone  bool

	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	TenantID    string   `json:"tenant_id,omitempty"`
	ProjectID   string   `json:"project_id,omitempty"`

	Status       string `json:"status,omitempty"`
	Provisioning string `json:"provisioning_status,omitempty"`
	TaskState    string `json:"OS-EXT-STS:task_state,omitempty"`
	Locked       bool   `json:"locked,omitempty"`

	NetworkID   string `json:"network_id,omitempty"`
	DeviceID    string `json:"device_id,omitempty"`
	DeviceOwner string `json:"device_owner,omitempty"`
	PortID      string `json:"port_id,omitempty"`
	Address     string `json:"floating_ip_address,omitempty"`
	VIPPortID   string `json:"vip_port_id,omitempty"`
	Pools       []link `json:"pools,omitempty"`
	SubPorts    []link `json:"sub_ports,omitempty"`
	Attachments []link `json:"attachments,omitempty"`
}

type link struct {
	ID       string `json:"id,omitempty"`
	PortID   string `json:"port_id,omitempty"`
	ServerID string `json:"server_id,omitempty"`
}

func (t *thing) String() string { return t.collection + " " + t.Name }

// cloud is Keystone, Nova, Neutron, Cinder and Octavia on one port. It follows
// their source in status codes, error bodies, paging and what blocks a deletion.
type cloud struct {
	*httptest.Server

	mu       sync.Mutex
	things   []*thing
	requests int
	// changes has every write that took effect, in order.
	changes []string
	// frozen stops deletions from ending, archived hides deleted servers, and
	// lossy turns the reply to every write into a gateway's time-out.
	frozen, archived, lossy bool
	// without are types left out of the catalog.
	without []string
	// intercept answers in the service's place if it returns true.
	intercept func(http.ResponseWriter, *http.Request) bool
}

// reply is a status and a body to encode.
type reply struct {
	status int
	body   any
}

func newCloud(t *testing.T, start func(http.Handler) *httptest.Server) *cloud {
	c, mux := &cloud{}, http.NewServeMux()
	mux.HandleFunc("POST /identity/v3/auth/tokens", c.logIn)
	for _, a := range apis {
		handle := func(pattern string, serve func(api, *http.Request) reply) {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.authorized(a, serve, r).send(w) })
		}
		handle("GET "+a.path+a.detail, c.list)
		handle("GET "+a.path+"/{id}", c.show)
		handle("DELETE "+a.path+"/{id}", c.delete)
		switch a.collection {
		case "ports":
			handle("PUT "+a.path+"/{id}/tags/{tag}", c.tag)
		case "routers":
			handle("PUT "+a.path+"/{id}/remove_router_interface", c.unplug)
		}
	}
	c.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.requests++
		c.endDeletions()
		if c.intercept == nil || !c.intercept(w, r) {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body)
	}
}

func (c *cloud) authorized(a api, serve func(api, *http.Request) reply, r *http.Request) reply {
	if !slices.Contains([]string{tenant, neighbour, admin}, caller(r)) {
		return reply{status: http.StatusUnauthorized}
	}
	answer := serve(a, r)
	if c.lossy && r.Method != http.MethodGet && answer.status < http.StatusBadRequest {
		return reply{status: http.StatusGatewayTimeout}
	}
	return answer
}

func caller(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("X-Auth-Token"), "token-")
}

func (c *cloud) logIn(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Auth struct {
			Identity struct {
				Password struct {
					User struct{ Name, Password string }
				}
				Credential struct{ ID, Secret string } `json:"application_credential"`
			}
			Scope json.RawMessage
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	identity, scoped := request.Auth.Identity, request.Auth.Scope != nil
	user, accepted := identity.Password.User.Name, identity.Password.User.Password == password
	if id := identity.Credential.ID; id != "" {
		if id != tenant {
			reply{status: http.StatusNotFound}.send(w)
			return
		}
		user, accepted, scoped = id, identity.Credential.Secret == password && !scoped, true
	}
	if !accepted {
		reply{status: http.StatusUnauthorized}.send(w)
		return
	}

	token := map[string]any{"expires_at": "2100-01-01T00:00:00Z"}
	if scoped {
		var catalog []any
		for name, path := range map[string]string{"compute": "/nova/v2.1", "network": "/neutron", "volumev3": "/cinder/v3/" + user,
			"load-balancer": "/octavia"} {
			if !slices.Contains(c.without, name) {
				catalog = append(catalog, map[string]any{"type": name,
					"endpoints": []any{map[string]string{"interface": "public", "region": "one", "url": c.URL + path}}})
			}
		}
		token["project"], token["catalog"] = link{ID: user}, catalog
	}
	w.Header().Set("X-Subject-Token", "token-"+user)
	reply{http.StatusCreated, map[string]any{"token": token}}.send(w)
}

// login is a clouds.yaml whose cloud "main" is a project's own user.
func (c *cloud) login(project string) string {
	return fmt.Sprintf(`
clouds:
  main:
    auth:
      auth_url: %s/identity/v3
      username: %s
      password: %s
      project_name: %[2]s
      domain_name: Default
`, c.URL, project, password)
}

// with changes the cloud between two requests.
func (c *cloud) with(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// add puts a thing in the tenant's project, unless it names another.
func (c *cloud) add(collection string, t thing) *thing {
	t.collection, t.ID = collection, string(uuid.NewUUID())
	if t.project == "" {
		t.project = tenant
	}
	switch collection {
	case "volumes":
		t.Status = "available"
		if len(t.Attachments) > 0 {
			t.Status = "in-use"
		}
	case "servers":
		t.TenantID, t.Status = t.project, "ACTIVE"
	case "loadbalancers", "members":
		t.ProjectID, t.Provisioning = t.project, "ACTIVE"
	default:
		t.ProjectID = t.project
	}
	c.with(func() { c.things = append(c.things, &t) })
	return &t
}

// existing returns those of the things that are not gone.
func (c *cloud) existing(things ...*thing) (left []*thing) {
	c.with(func() { left = slices.DeleteFunc(slices.Clone(things), func(t *thing) bool { return t.gone }) })
	return left
}

// destroy deletes things behind the handler's back.
func (c *cloud) destroy(things ...*thing) {
	c.with(func() {
		for _, t := range things {
			c.remove(t)
		}
	})
}

func (c *cloud) changed() (changes []string) {
	c.with(func() { changes = slices.Clone(c.changes) })
	return changes
}

// fail answers the requests whose "METHOD path" starts with prefix.
func (c *cloud) fail(prefix string, status int, body string) {
	c.with(func() {
		c.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasPrefix(r.Method+" "+r.URL.Path, prefix) {
				return false
			}
			w.WriteHeader(status)
			_, _ = w.Write([]byte(body))
			return true
		}
	})
}

func (c *cloud) recover() { c.with(func() { c.intercept = nil }) }

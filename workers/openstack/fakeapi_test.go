package openstack_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const pageSize = 2

// api is one collection of one service.
type api struct {
	service, collection string
	// detail is appended to path to list more than names.
	path, detail string
}

var apis = []api{
	{"nova", "servers", "/nova/v2.1/servers", "/detail"},
	{"cinder", "volumes", "/cinder/v3/{project}/volumes", "/detail"},
	{"octavia", "loadbalancers", "/octavia/v2.0/lbaas/loadbalancers", ""},
	{"octavia", "members", "/octavia/v2.0/lbaas/pools/{parent}/members", ""},
	{"neutron", "ports", "/neutron/v2.0/ports", ""},
	{"neutron", "trunks", "/neutron/v2.0/trunks", ""},
	{"neutron", "floatingips", "/neutron/v2.0/floatingips", ""},
	{"neutron", "routers", "/neutron/v2.0/routers", ""},
	{"neutron", "networks", "/neutron/v2.0/networks", ""},
	{"neutron", "subnets", "/neutron/v2.0/subnets", ""},
	{"neutron", "security_groups", "/neutron/v2.0/security-groups", ""},
}

func (a api) fault(status int, message string) reply {
	switch a.service {
	case "neutron":
		return reply{status, map[string]any{"NeutronError": map[string]string{"type": message, "message": message}}}
	case "octavia":
		return reply{status, map[string]any{"faultcode": "Client", "faultstring": message, "debuginfo": nil}}
	}
	key := map[int]string{http.StatusBadRequest: "badRequest", http.StatusNotFound: "itemNotFound",
		http.StatusConflict: "conflictingRequest"}[status]
	return reply{status, map[string]any{key: map[string]any{"code": status, "message": message}}}
}

func (c *cloud) find(match func(*thing) bool) *thing {
	if i := slices.IndexFunc(c.things, func(t *thing) bool { return !t.gone && match(t) }); i >= 0 {
		return c.things[i]
	}
	return nil
}

// addressed finds the thing in a request's path. Only Octavia admits that
// another project's exists.
func (c *cloud) addressed(a api, r *http.Request) (*thing, reply) {
	found := c.find(func(t *thing) bool { return t.collection == a.collection && t.ID == r.PathValue("id") })
	switch {
	case found != nil && (found.project == caller(r) || caller(r) == admin):
		return found, reply{}
	case found != nil && a.service == "octavia":
		return nil, a.fault(http.StatusForbidden, "Policy does not allow this request to be performed.")
	}
	return nil, a.fault(http.StatusNotFound, "ResourceNotFound")
}

func (c *cloud) show(a api, r *http.Request) reply {
	found, failure := c.addressed(a, r)
	if found == nil {
		return failure
	}
	return reply{http.StatusOK, map[string]*thing{strings.TrimSuffix(a.collection, "s"): found}}
}

// list links to a next page after every full one. Like Octavia's, the link
// drops the filters.
func (c *cloud) list(a api, r *http.Request) reply {
	query, page := r.URL.Query(), []*thing{}
	everyProject := caller(r) == admin && (a.service == "neutron" || a.service == "octavia")
	tombstones := a.service == "nova" && query.Has("changes-since") && !c.archived
	after := slices.IndexFunc(c.things, func(t *thing) bool { return t.ID == query.Get("marker") })
	for _, t := range c.things[after+1:] {
		visible := t.collection == a.collection && t.parent == r.PathValue("parent") && (t.project == caller(r) || everyProject)
		if visible && (!t.gone || tombstones) && t.matches(query) && len(page) < pageSize {
			page = append(page, t)
		}
	}
	body := map[string]any{a.collection: page}
	if len(page) == pageSize {
		body[a.collection+"_links"] = []map[string]string{{"rel": "next", "href": c.URL + r.URL.Path + "?limit=2&marker=" + page[pageSize-1].ID}}
	}
	return reply{http.StatusOK, body}
}

func (t *thing) matches(query url.Values) bool {
	if t.collection == "servers" {
		return regexp.MustCompile("(?i)" + query.Get("name")).MatchString(t.Name)
	}
	for key, value := range map[string]string{
		"name": t.Name, "description": t.Description, "network_id": t.NetworkID,
		"device_id": t.DeviceID, "port_id": t.PortID, "floating_ip_address": t.Address,
	} {
		if query.Has(key) && !strings.EqualFold(query.Get(key), value) {
			return false
		}
	}
	return !query.Has("tags") || slices.Contains(t.Tags, query.Get("tags"))
}

func (c *cloud) delete(a api, r *http.Request) reply {
	t, failure := c.addressed(a, r)
	if t == nil {
		return failure
	}
	if status, message := c.obstacle(t, r); status != 0 {
		return a.fault(status, message)
	}
	if t.dueAt == 0 {
		// The next request still sees it.
		c.changes, t.dueAt = append(c.changes, "delete "+t.String()), c.requests+2
	}
	switch a.service {
	case "nova":
		t.TaskState = "deleting"
	case "cinder":
		t.Status = "deleting"
		return reply{status: http.StatusAccepted}
	case "octavia":
		c.balancerOf(t).Provisioning = "PENDING_UPDATE"
		t.Provisioning = "PENDING_DELETE"
	default:
		c.remove(t)
	}
	return reply{status: http.StatusNoContent}
}

func (c *cloud) balancerOf(t *thing) *thing {
	return c.find(func(b *thing) bool { return b == t || slices.Contains(b.Pools, link{ID: t.parent}) })
}

func (c *cloud) obstacle(t *thing, r *http.Request) (status int, message string) {
	exists := func(match func(*thing) bool) bool { return c.find(match) != nil }
	switch {
	case t.Locked && caller(r) != admin:
		return http.StatusConflict, "Instance is locked"
	case t.collection == "volumes" && t.Status != "available" && t.Status != "error":
		return http.StatusBadRequest, "Invalid volume: status must be available or error"
	case len(t.Pools) > 0 && r.URL.Query().Get("cascade") != "true":
		return http.StatusBadRequest, "Cannot delete Load Balancer - it has children"
	case t.Provisioning != "" && strings.HasPrefix(c.balancerOf(t).Provisioning, "PENDING"):
		return http.StatusConflict, "Load Balancer is immutable and cannot be updated."
	case t.DeviceOwner == "network:router_interface":
		return http.StatusConflict, "ServicePortInUse"
	case exists(func(o *thing) bool {
		return o.collection == "trunks" && (o.PortID == t.ID || slices.Contains(o.SubPorts, link{PortID: t.ID}))
	}):
		return http.StatusConflict, "PortInUseByTrunk"
	case t.collection == "routers" && exists(func(o *thing) bool { return o.DeviceID == t.ID }):
		return http.StatusConflict, "RouterInUse"
	case exists(func(o *thing) bool {
		return o.collection == "ports" && o.NetworkID == t.ID && o.DeviceOwner != "network:dhcp"
	}):
		return http.StatusConflict, "NetworkInUse"
	}
	return 0, ""
}

func (c *cloud) endDeletions() {
	for _, t := range c.things {
		if !t.gone && t.dueAt != 0 && t.dueAt <= c.requests && !c.frozen {
			c.remove(t)
		}
	}
}

// remove takes along what the services would, and cuts the rest loose.
func (c *cloud) remove(t *thing) {
	if balancer := c.balancerOf(t); t.collection == "members" && balancer != nil {
		balancer.Provisioning = "ACTIVE"
	}
	t.gone, t.Status, t.TaskState = true, "DELETED", ""
	for _, other := range c.things {
		switch {
		case other.NetworkID == t.ID, other.ID == t.VIPPortID, slices.Contains(t.Pools, link{ID: other.parent}),
			slices.Contains(other.Attachments, link{ServerID: t.ID}):
			other.gone = true
		case other.DeviceID == t.ID:
			other.DeviceID, other.DeviceOwner = "", ""
		}
	}
}

func (c *cloud) tag(a api, r *http.Request) reply {
	port, failure := c.addressed(a, r)
	if port == nil {
		return failure
	}
	port.Tags, c.changes = append(port.Tags, r.PathValue("tag")), append(c.changes, "tag "+port.String())
	return reply{status: http.StatusCreated}
}

func (c *cloud) unplug(a api, r *http.Request) reply {
	var wanted link
	_ = json.NewDecoder(r.Body).Decode(&wanted)
	router, failure := c.addressed(a, r)
	if router == nil {
		return failure
	}
	port := c.find(func(t *thing) bool { return t.ID == wanted.PortID && t.DeviceID == router.ID })
	if port == nil {
		return a.fault(http.StatusNotFound, "RouterInterfaceNotFound")
	}
	c.remove(port)
	c.changes = append(c.changes, "unplug "+port.String())
	return reply{http.StatusOK, wanted}
}

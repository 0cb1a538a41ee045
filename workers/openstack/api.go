package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

const maxPages = 1000

// validID keeps an ID from being a path or a query.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,63}$`)

// kind is a type of resource. All the services list, show and delete alike.
type kind struct {
	// name follows "openstack/" in a resource's type.
	name    string
	service *service
	// path is the collection. key holds one resource in a reply, key+"s" a list.
	path, key string
	// optional kinds come with an extension that Neutron may say it lacks.
	optional bool
	// slow kinds linger after their deletion is accepted.
	slow bool
}

var (
	servers          = &kind{name: "server", service: nova, path: "servers", key: "server", slow: true}
	volumes          = &kind{name: "volume", service: cinder, path: "volumes", key: "volume", slow: true}
	ports            = &kind{name: "port", service: neutron, path: "ports", key: "port"}
	trunks           = &kind{name: "trunk", service: neutron, path: "trunks", key: "trunk", optional: true}
	floatingIPs      = &kind{name: "floating-ip", service: neutron, path: "floatingips", key: "floatingip", optional: true}
	routers          = &kind{name: "router", service: neutron, path: "routers", key: "router", optional: true}
	routerInterfaces = &kind{name: "router-interface", service: neutron, path: "ports", key: "port"}
	networks         = &kind{name: "network", service: neutron, path: "networks", key: "network"}
	subnets          = &kind{name: "subnet", service: neutron, path: "subnets", key: "subnet"}
	securityGroups   = &kind{name: "security-group", service: neutron, path: "security-groups", key: "security_group", optional: true}
	loadBalancers    = &kind{name: "load-balancer", service: octavia, path: "lbaas/loadbalancers", key: "loadbalancer", slow: true}
)

func membersOf(pool string) *kind {
	return &kind{name: "load-balancer-member", service: octavia, path: "lbaas/pools/" + pool + "/members", key: "member", slow: true}
}

func (k *kind) String() string { return strings.ReplaceAll(k.name, "-", " ") }

// item is a resource of any kind, with the fields that are read of any.
type item struct {
	kind *kind
	// attachedTo is the resource that cannot be deleted while this one exists.
	attachedTo string
	// needsTag marks a port that would be unrecognisable once detached.
	needsTag bool
	// obstacle says why a stranded resource stays, and what a person can do.
	obstacle string

	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`

	ProjectID       string `json:"project_id"`
	TenantID        string `json:"tenant_id"`
	VolumeProjectID string `json:"os-vol-tenant-attr:tenant_id"`

	Status             string `json:"status"`
	ProvisioningStatus string `json:"provisioning_status"`
	TaskState          string `json:"OS-EXT-STS:task_state"`
	Locked             bool   `json:"locked"`

	NetworkID   string `json:"network_id"`
	DeviceID    string `json:"device_id"`
	DeviceOwner string `json:"device_owner"`
	PortID      string `json:"port_id"`
	Address     string `json:"floating_ip_address"`
	VIPPortID   string `json:"vip_port_id"`
	Pools       []byID `json:"pools"`
	SubPorts    []struct {
		PortID string `json:"port_id"`
	} `json:"sub_ports"`
	Attachments []attachment `json:"attachments"`
}

type attachment struct {
	ServerID string `json:"server_id"`
}

// ref is how objects and results refer to it. The provider records floating
// IPs by address only.
func (i *item) ref() string { return strings.ToLower(cmp.Or(i.Address, i.ID)) }

func (i *item) String() string { return i.kind.String() + " " + i.ref() }

func (i *item) project() string { return cmp.Or(i.ProjectID, i.TenantID, i.VolumeProjectID) }

func (i *item) state() string { return cmp.Or(i.TaskState, i.ProvisioningStatus, i.Status) }

// gone reports whether the resource is absent, or shown only as a tombstone.
func (i *item) gone() bool {
	return i == nil || i.Status == "DELETED" || i.Status == "SOFT_DELETED" || i.ProvisioningStatus == "DELETED"
}

// busy reports whether asking for deletion now would be redundant or rejected.
func (i *item) busy() bool {
	if i.kind == volumes {
		return len(i.Attachments) > 0 || (i.Status != "available" && !strings.HasPrefix(i.Status, "error"))
	}
	return i.TaskState == "deleting" || i.ProvisioningStatus == "PENDING_DELETE"
}

// get returns nil if the service does not know the ID, which is also what it
// says of another project's.
func (s *session) get(ctx context.Context, k *kind, id string) (*item, error) {
	if !validID.MatchString(id) {
		return nil, backend.Refuse("%.80q cannot be the ID of a %s", id, k)
	}
	client, err := s.client(ctx, k.service)
	if err != nil {
		return nil, err
	}
	var reply map[string]json.RawMessage
	_, err = client.Get(ctx, client.ServiceURL(k.path, id), &reply, nil) //nolint:bodyclose // gophercloud closes it
	if notFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(fmt.Sprintf("read %s %s from %s", k, id, client.Endpoint), err)
	}
	found := &item{kind: k}
	if json.Unmarshal(reply[k.key], found) != nil || !strings.EqualFold(found.ID, id) {
		return nil, fmt.Errorf("read %s %s from %s: the reply is not that %[1]s", k, id, client.Endpoint)
	}
	return found, nil
}

// list returns every page. Services ignore or loosen filters, so filter only
// narrows the search and keep decides.
func (s *session) list(ctx context.Context, k *kind, filter url.Values, keep func(*item) bool) ([]*item, error) {
	client, err := s.client(ctx, k.service)
	if err != nil {
		return nil, err
	}
	collection := client.ServiceURL(k.path)
	if k == servers || k == volumes {
		collection += "/detail"
	}
	action := fmt.Sprintf("list %ss at %s", k, client.Endpoint)

	var kept []*item
	for range maxPages {
		var page map[string]json.RawMessage
		_, err := client.Get(ctx, collection+"?"+filter.Encode(), &page, nil) //nolint:bodyclose // gophercloud closes it
		if k.optional && statusOf(err) == http.StatusNotFound && faultOf(err).Neutron.Type == "HTTPNotFound" {
			return nil, nil
		}
		if err != nil {
			return nil, explain(action, err)
		}
		items, marker, err := readPage(k, page)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", action, err)
		}
		kept = append(kept, slices.DeleteFunc(items, func(i *item) bool { return !keep(i) })...)
		switch marker {
		case "":
			return kept, nil
		case filter.Get("marker"):
			return nil, fmt.Errorf("%s: the reply links to the same page again", action)
		}
		filter.Set("marker", marker)
	}
	return nil, backend.Refuse("%s: there are over %d pages", action, maxPages)
}

// readPage takes only the marker from the link to the next page. The link may
// point at another host, and Octavia's drops the filters.
func readPage(k *kind, page map[string]json.RawMessage) (items []*item, marker string, err error) {
	if json.Unmarshal(page[k.key+"s"], &items) != nil {
		return nil, "", errors.New("the reply is not such a list")
	}
	for _, i := range items {
		if i == nil || !validID.MatchString(i.ID) {
			return nil, "", errors.New("the reply has a malformed ID")
		}
		i.kind = k
	}

	var links []gophercloud.Link
	if raw := page[k.key+"s_links"]; raw != nil && json.Unmarshal(raw, &links) != nil {
		return nil, "", errors.New("the reply has malformed links")
	}
	for _, link := range links {
		if link.Rel != "next" {
			continue
		}
		next, err := url.Parse(link.Href)
		if err != nil || next.Query().Get("marker") == "" {
			return nil, "", errors.New("the link to the next page has no marker")
		}
		marker = next.Query().Get("marker")
	}
	return items, marker, nil
}

// requestDeletion reports whether the service accepted it. It does not when
// the resource is already gone, or a load balancer is amid another change.
func (s *session) requestDeletion(ctx context.Context, i *item) (accepted bool, err error) {
	client, err := s.client(ctx, i.kind.service)
	if err != nil {
		return false, err
	}
	method := http.MethodDelete
	target := client.ServiceURL(i.kind.path, i.ID)
	options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusAccepted, http.StatusNoContent}}
	switch i.kind {
	case loadBalancers:
		target += "?cascade=true"
	case routerInterfaces:
		method = http.MethodPut
		target = client.ServiceURL(routers.path, url.PathEscape(i.DeviceID), "remove_router_interface")
		options.JSONBody = map[string]string{"port_id": i.ID}
	}

	_, err = client.Request(ctx, method, target, options) //nolint:bodyclose // gophercloud closes it
	switch {
	case err == nil:
		return true, nil
	case notFound(err), i.kind.service == octavia && statusOf(err) == http.StatusConflict:
		return false, nil
	}
	return false, explain("delete "+i.String(), err)
}

func (s *session) tagPort(ctx context.Context, port *item, tag string) error {
	client, err := s.client(ctx, neutron)
	if err != nil {
		return err
	}
	_, err = client.Put(ctx, client.ServiceURL(ports.path, port.ID, "tags", tag), nil, nil, nil) //nolint:bodyclose // gophercloud closes it
	if err != nil && !notFound(err) {
		return explain("tag "+port.String(), err)
	}
	return nil
}

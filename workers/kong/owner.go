package kong

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

var (
	domainKind  = schema.GroupKind{Group: "platform.koli.io", Kind: "Domain"}
	serviceKind = schema.GroupKind{Kind: "Service"}

	// apiName is <host>~<the Ingress's namespace>~<a hash of the path>.
	apiName = regexp.MustCompile(`^([^~]*)~([^~]+)~[0-9a-f]{1,8}$`)
)

type domain struct {
	Spec struct {
		Primary string `json:"primary"`
		Sub     string `json:"sub"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

func (d domain) host() string {
	if d.Spec.Sub == "" {
		return d.Spec.Primary
	}
	return d.Spec.Sub + "." + d.Spec.Primary
}

func (d domain) rejected() bool { return d.Status.Phase == "Failed" }

// owner recognises an object's entries. Anyone can write any host in a Domain,
// so every mark includes what they cannot choose: the UID or the namespace.
type owner struct {
	events.ObjectReference
	// host and rejected are a Domain's.
	host     string
	rejected bool
	// address is a Service's DNS name.
	address string
}

func (o *owner) identify(body json.RawMessage, clusterDNS string) error {
	switch schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind() {
	case serviceKind:
		o.address = o.Name + "." + o.Namespace + "." + clusterDNS
	case domainKind:
		self, err := backend.Decode[domain](body)
		if err != nil {
			return err
		}
		o.host, o.rejected = self.Fields.host(), self.Fields.rejected()
	}
	return nil
}

func (o *owner) tag() string { return "k8s-uid:" + o.UID }

func (o *owner) owns(e entry) bool {
	if slices.Contains(e.Tags, o.tag()) {
		return true
	}
	name := apiName.FindStringSubmatch(e.Name)
	if name == nil || name[2] != o.Namespace {
		return false
	}
	if o.host != "" {
		return name[1] == o.host && (e.kind == apis || e.kind == routes)
	}
	// Any port counts: the Service's may have changed since the API was made.
	upstream, err := url.Parse(e.UpstreamURL)
	return err == nil && o.address != "" && upstream.Hostname() == o.address
}

// marks tells a person what to look for in Kong.
func (o *owner) marks() string {
	marks := []string{"tagged " + o.tag()}
	if o.host != "" {
		marks = append(marks, "named "+o.host+"~"+o.Namespace+"~*")
	}
	if o.address != "" {
		marks = append(marks, "proxying to "+o.address)
	}
	return strings.Join(marks, " or ")
}

// heir names another object that the same marks describe, or is empty.
func (o *owner) heir(ctx context.Context, cluster workers.Kubernetes) (string, error) {
	switch {
	case o.host != "":
		return o.otherDomain(ctx, cluster)
	case o.address != "":
		service, err := backend.Get[struct{}](ctx, cluster, workers.Key{Version: "v1", Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
		if err == nil && string(service.UID) != o.UID {
			return "a new " + service.String(), nil
		}
		if !backend.Absent(err) {
			return "", err
		}
	}
	return "", nil
}

func (o *owner) otherDomain(ctx context.Context, cluster workers.Kubernetes) (string, error) {
	neighbours, err := backend.List[struct{}](ctx, cluster, workers.Key{Group: domainKind.Group, Kind: domainKind.Kind, Namespace: o.Namespace}, "")
	for _, neighbour := range neighbours {
		// A Domain that does not decode was never served by the controller.
		other, malformed := backend.Decode[domain](neighbour.Raw)
		if malformed != nil || string(other.UID) == o.UID || other.Fields.host() != o.host || other.Fields.rejected() {
			continue
		}
		// Two that are both being deleted must not each leave it to the other.
		if other.DeletionTimestamp == nil || o.rejected {
			return other.String(), nil
		}
	}
	return "", err
}

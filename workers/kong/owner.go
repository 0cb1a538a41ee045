package kong

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/related"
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

// accepted reports whether the controller makes entries for the Domain.
func (d domain) accepted() bool { return d.Status.Phase == "OK" }

// owner recognises an object's entries. Anyone can write any host in a Domain,
// so every mark includes what they cannot choose: the UID or the namespace.
type owner struct {
	events.ObjectReference
	// host and accepted are a Domain's.
	host     string
	accepted bool
	// clusterDNS ends a Service's DNS name. It is empty unless the rule gives it.
	clusterDNS string
}

func (o *owner) kind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
}

func (o *owner) identify(req workers.Request) error {
	o.ObjectReference = req.Object
	if o.kind() != domainKind {
		return nil
	}
	self, err := backend.Decode[domain](req.Body)
	if err != nil {
		return err
	}
	o.host = self.Fields.host()
	o.accepted = self.Fields.accepted()
	return nil
}

// answersTo reports whether a DNS name is the Service's.
func (o *owner) answersTo(hostname string) bool {
	suffix, named := strings.CutPrefix(hostname, o.Name+"."+o.Namespace+".")
	switch {
	case !named || o.kind() != serviceKind:
		return false
	case o.clusterDNS != "":
		return suffix == o.clusterDNS
	}
	return suffix == "svc" || strings.HasPrefix(suffix, "svc.")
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
	return err == nil && o.answersTo(upstream.Hostname())
}

// marks tells a person what to look for in Kong.
func (o *owner) marks() string {
	marks := []string{"tagged " + o.tag()}
	if o.host != "" {
		marks = append(marks, "named "+o.host+"~"+o.Namespace+"~*")
	}
	if o.kind() == serviceKind {
		marks = append(marks, "proxying to "+o.Name+"."+o.Namespace+"."+cmp.Or(o.clusterDNS, "svc.*"))
	}
	return strings.Join(marks, " or ")
}

// heir names another object that the same marks describe, or is empty.
func (o *owner) heir(ctx context.Context, cluster related.Kubernetes) (string, error) {
	if o.host != "" {
		return o.otherDomain(ctx, cluster)
	}
	if o.kind() != serviceKind {
		return "", nil
	}
	service, err := backend.Find[struct{}](ctx, cluster, related.Key{Version: "v1", Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
	if service == nil || string(service.UID) == o.UID {
		return "", err
	}
	return "a new " + service.String(), nil
}

func (o *owner) otherDomain(ctx context.Context, cluster related.Kubernetes) (string, error) {
	domains := related.Key{Group: domainKind.Group, Kind: domainKind.Kind, Namespace: o.Namespace}
	neighbours, err := backend.List[struct{}](ctx, cluster, domains, "")
	for _, neighbour := range neighbours {
		// A Domain that does not decode was never served by the controller.
		other, malformed := backend.Decode[domain](neighbour.Raw)
		if malformed != nil || string(other.UID) == o.UID || other.Fields.host() != o.host || !other.Fields.accepted() {
			continue
		}
		// Two that are both being deleted must not each leave it to the other.
		cleansUp := !o.accepted && slices.Contains(other.Finalizers, finalizer)
		if other.DeletionTimestamp == nil || cleansUp {
			return other.String(), nil
		}
	}
	return "", err
}

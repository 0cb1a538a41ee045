package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
)

const (
	// fewResources is how many are named beyond those that hold data.
	fewResources = 5
	// maxText bounds each text that comes from an object's fields.
	maxText = 2 << 10
)

// dataKinds are those whose deletion takes data with it.
var dataKinds = []string{"PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"}

// Condition is a fact about an object, and its meaning.
type Condition struct {
	When   Expression `yaml:"when,omitempty"`
	Reason string     `yaml:"reason,omitempty"`
}

// Stakes is what removing one finalizer with no cleanup would cost. The zero value is unknown.
type Stakes struct {
	// NothingToClean is the catalog's reason why the controller would remove nothing.
	NothingToClean string `json:"nothingToClean,omitempty"`
	// LeftBehind is what it would remove. The object names these, so they are hostile
	// input. Claims, volumes, Namespaces and CRDs come first.
	LeftBehind []workers.Resource `json:"leftBehind,omitempty"`
}

// ReadsBody reports whether the entry's [Stakes] depend on the object.
func (e *Entry) ReadsBody() bool { return e.LeftBehind != "" || len(e.NothingToClean) > 0 }

// Stakes evaluates the entry for an object. What depends on a body that it lacks, on
// a namespace that is nil, or on an expression that fails, is unknown.
func (e *Entry) Stakes(object, namespace *kube.Object) Stakes {
	stakes, _ := e.stakes(object, namespace)
	return stakes
}

// stakes also says why they are unknown, if an expression failed.
func (e *Entry) stakes(object, namespace *kube.Object) (stakes Stakes, doubt error) {
	objects := scopeOf(object, namespace)
	for _, condition := range e.NothingToClean {
		holds, err := evaluate(condition.When, false, objects)
		if holds {
			return Stakes{NothingToClean: condition.Reason}, nil
		}
		doubt = cmp.Or(doubt, err)
	}
	items, err := evaluate[[]map[string]string](e.LeftBehind, nil, objects)
	var others []workers.Resource
	for _, item := range items {
		field := func(name string) string { return safetext.Clip(item[name], maxText) }
		resource := workers.Resource{Type: field("type"), ID: field("id"), Name: field("name"), Location: field("location")}
		switch {
		case resource.ID == "":
		case holdsData(resource):
			stakes.LeftBehind = append(stakes.LeftBehind, resource)
		default:
			others = append(others, resource)
		}
	}
	stakes.LeftBehind = append(stakes.LeftBehind, others...)
	return stakes, cmp.Or(doubt, err)
}

func holdsData(resource workers.Resource) bool { return slices.Contains(dataKinds, resource.Type) }

// Names gives every resource that holds data, and a few others.
func (s Stakes) Names() string {
	var names []string
	for i, resource := range s.LeftBehind {
		if i >= fewResources && !holdsData(resource) {
			return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(s.LeftBehind)-i)
		}
		name := resource.String()
		if resource.Location != "" {
			name += " in " + resource.Location
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// Refusal says why the handler [Inspect] releases nothing.
func (s Stakes) Refusal() string {
	if len(s.LeftBehind) == 0 {
		return "the object does not prove that its controller would remove nothing"
	}
	return "its controller would remove " + s.Names()
}

// Cost completes "if it is stripped, …".
func (e *Entry) Cost(stakes Stakes) string {
	forcing := cmp.Or(e.Forcing, "whatever its controller would have cleaned up stays")
	switch {
	case stakes.NothingToClean != "":
		return "no cleanup is missed: " + stakes.NothingToClean
	case len(stakes.LeftBehind) > 0:
		return forcing + ": " + stakes.Names()
	case e.LeftBehind != "":
		return "what stays is unknown: the object names nothing, but if its controller made something, " + forcing
	}
	return forcing
}

// Destroys completes "its cleanup destroys …". It is empty if nothing is known to go.
func (e *Entry) Destroys(stakes Stakes) string {
	switch {
	case stakes.NothingToClean != "":
		return ""
	case e.CleanupDestroys != "" && len(stakes.LeftBehind) > 0:
		return e.CleanupDestroys + ": " + stakes.Names()
	}
	return e.CleanupDestroys
}

// SetsOff lists what others begin once a finalizer has gone from an object. Each
// completes "removing it sets off …".
func (c *Catalog) SetsOff(object, namespace *kube.Object, finalizer string) (effects []string) {
	if own := c.Lookup(object.Kind, finalizer).SetsOff; own != "" {
		effects = append(effects, own)
	}
	for _, other := range object.Finalizers {
		entry := c.Lookup(object.Kind, other)
		if other == finalizer || !entry.GoesLast {
			continue
		}
		if destroyed := entry.Destroys(entry.Stakes(object, namespace)); destroyed != "" {
			effects = append(effects, fmt.Sprintf("the cleanup of %s, which waits for it and destroys %s", other, destroyed))
		}
	}
	return effects
}

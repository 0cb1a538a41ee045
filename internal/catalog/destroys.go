package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

// fewResources is how many are named beyond those that hold data.
const fewResources = 5

// dataKinds are those whose deletion takes data with it.
var dataKinds = []string{"PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"}

// Destruction is what goes for good when a controller does its cleanup.
type Destruction struct {
	// What is the catalog's own text. It is empty if nothing is known to go.
	What string
	// Resources are those that the object names, so they are hostile input.
	// Claims, volumes, Namespaces and CRDs come first.
	Resources []workers.Resource
}

// Destroys says what a finalizer's cleanup destroys. Without the object's body
// it gives the most that the cleanup can.
func (c *Catalog) Destroys(object *kube.Object, finalizer string) Destruction {
	entry := c.EntryOf(finalizer)
	destruction := Destruction{What: entry.CleanupDestroys}
	if entry.CleanupDestroys == "" || entry.LeftBehind == "" {
		return destruction
	}
	items, err := evaluate[[]map[string]string](entry.LeftBehind, nil, scope{"object": object})
	if err != nil {
		return destruction
	}
	if len(items) == 0 {
		return Destruction{}
	}
	var others []workers.Resource
	for _, item := range items {
		resource := workers.Resource{Type: item["type"], ID: item["id"], Location: item["location"]}
		if holdsData(resource) {
			destruction.Resources = append(destruction.Resources, resource)
		} else {
			others = append(others, resource)
		}
	}
	destruction.Resources = append(destruction.Resources, others...)
	return destruction
}

func holdsData(resource workers.Resource) bool { return slices.Contains(dataKinds, resource.Type) }

// String completes "its cleanup destroys …". It names every resource that holds data, and a few others.
func (d Destruction) String() string {
	if len(d.Resources) == 0 {
		return d.What
	}
	var names []string
	for i, resource := range d.Resources {
		if i >= fewResources && !holdsData(resource) {
			return fmt.Sprintf("%s: %s and %d more", d.What, strings.Join(names, ", "), len(d.Resources)-i)
		}
		names = append(names, resource.Type+" "+strings.TrimPrefix(resource.Location+"/"+resource.ID, "/"))
	}
	return d.What + ": " + strings.Join(names, ", ")
}

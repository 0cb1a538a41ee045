package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// markLabel is on every object that has a mark, so that finding them is cheap.
	markLabel = "lastrites.dev/under-repair"
	// markPrefix and an act's ID name the annotation that holds a mark.
	markPrefix = "repair.lastrites.dev/"
)

// mark is what a temporary repair leaves on its object, for whoever lacks its ledger.
type mark struct {
	ID    string `json:"-"`
	Actor string `json:"actor"`
	// Until is when its command's time is up.
	Until time.Time `json:"until"`
	// Conversion, on a CRD, is what has to be put back.
	Conversion *conversion `json:"conversion,omitempty"`
	// CRD, on an admission policy, is the one whose objects it covers.
	CRD string `json:"crd,omitempty"`
}

// onNew is the metadata of an object that is created with the mark.
func (m mark) onNew(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Labels: map[string]string{markLabel: "true"}, Annotations: map[string]string{markPrefix + m.ID: string(encoded(m))},
	}
}

func (m mark) setOn(object *kube.Object) kube.MetadataPatch {
	return kube.MetadataPatch{
		Precondition: new(object.Unchanged()),
		Labels:       map[string]*string{markLabel: new("true")},
		Annotations:  map[string]*string{markPrefix + m.ID: new(string(encoded(m)))},
	}
}

func unmarking(object *kube.Object, id string) kube.MetadataPatch {
	metadata := kube.MetadataPatch{Precondition: new(object.Unchanged()), Annotations: map[string]*string{markPrefix + id: nil}}
	if !slices.ContainsFunc(marksOn(object), func(m mark) bool { return m.ID != id }) {
		metadata.Labels = map[string]*string{markLabel: nil}
	}
	return metadata
}

// unmark clears an act's mark, if the object has it.
func unmark(ctx context.Context, client *kube.Client, object *kube.Object, id string) error {
	if _, marked := markOn(object, id); !marked {
		return nil
	}
	return patch(ctx, client, object, unmarking(object, id).Alone())
}

func markOn(object *kube.Object, id string) (m mark, found bool) {
	err := json.Unmarshal([]byte(object.Annotations[markPrefix+id]), &m)
	m.ID = id
	return m, err == nil
}

func marksOn(object *kube.Object) (marks []mark) {
	for _, key := range slices.Sorted(maps.Keys(object.Annotations)) {
		id, isMark := strings.CutPrefix(key, markPrefix)
		if m, found := markOn(object, id); isMark && found {
			marks = append(marks, m)
		}
	}
	return marks
}

// carriers are the kinds that can have a mark. The carrier decides what is
// undone, so a forged mark reaches no further than its forger could.
var carriers = []struct {
	kind   kube.Kind
	repair Kind
}{
	{kube.CRDs, SuspendConversion},
	{kube.AdmissionPolicies, SuspendConversion},
	{kube.AdmissionKind("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"), BypassWebhook},
	{kube.AdmissionKind("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"), BypassWebhook},
	{kube.Namespaces, RecreateNamespace},
}

// Marked is a temporary repair that the cluster shows to be in force.
type Marked struct {
	mark
	kind    Kind
	carrier *kube.Object
}

// Lapsed reports whether its command's time is up.
func (m Marked) Lapsed() bool { return time.Now().After(m.Until) }

// String says what is in force, and what ends it.
func (m Marked) String() string {
	what := fmt.Sprintf("repair %s (%s) by %s is in force on %s", m.ID, m.kind, m.Actor, m.carrier)
	until := m.Until.UTC().Format(time.RFC3339)
	switch {
	case m.kind == RecreateNamespace:
		return fmt.Sprintf("%s, and its command ends by %s; after that, delete the namespace or take off its label %s", what, until, markLabel)
	case m.Lapsed():
		return what + ", and its command has ended; any resolve with the rights undoes it"
	}
	return fmt.Sprintf("%s; if its command has died, any resolve after %s undoes it", what, until)
}

// Find returns the temporary repairs that are in force, whichever store has
// them, less those on kinds that the client may not list.
func Find(ctx context.Context, client *kube.Client) (found []Marked, err error) {
	var failures []error
	for _, carrier := range carriers {
		objects, err := client.ListMetadata(ctx, carrier.kind, kube.Query{Labels: markLabel})
		if err != nil && !apierrors.IsForbidden(err) {
			failures = append(failures, fmt.Errorf("look for repairs that are in force: %w", err))
		}
		for _, object := range objects {
			if carrier.repair == RecreateNamespace && object.Terminating() {
				continue
			}
			for _, m := range marksOn(object) {
				if !slices.ContainsFunc(found, func(other Marked) bool { return other.ID == m.ID && other.kind == carrier.repair }) {
					found = append(found, Marked{m, carrier.repair, object})
				}
			}
		}
	}
	return found, errors.Join(failures...)
}

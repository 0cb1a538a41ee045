package task

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// maxHomeLabels keeps a record within one message.
const maxHomeLabels = 32 << 10

// HomeName is the namespace that the object is in, or is. It is empty for any other cluster-scoped object.
func (t Target) HomeName() string {
	if t.Kind.Is(kube.Namespaces) {
		return t.Name
	}
	return t.Namespace
}

// NoteHome records the task's namespace as it is now, which may be nil.
func (t *Task) NoteHome(namespace *kube.Object) { t.Home = HomeNow(t.Home, namespace) }

// HomeNow returns known itself if there is no news. A later namespace of the same name is none.
func HomeNow(known *ledger.Home, namespace *kube.Object) *ledger.Home {
	switch {
	case namespace == nil:
		return known
	case known != nil && (known.UID != string(namespace.UID) || maps.Equal(known.Labels, namespace.Labels)):
		return known
	case len(labels.Set(namespace.Labels).String()) > maxHomeLabels:
		// Some of the labels could select another team than all of them.
		return nil
	}
	return &ledger.Home{UID: string(namespace.UID), Labels: namespace.Labels}
}

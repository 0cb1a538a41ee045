package argocd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const (
	cascadeFinalizer    = "resources-finalizer.argocd.argoproj.io"
	foregroundFinalizer = cascadeFinalizer + "/foreground"
	backgroundFinalizer = cascadeFinalizer + "/background"
	preDeleteFinalizer  = "pre-delete-finalizer.argocd.argoproj.io"

	approvalAnnotation = "argocd.argoproj.io/deletion-approved"
)

type application = backend.Object[applicationFields]

type applicationFields struct {
	Operation *struct{} `json:"operation"`
	Spec      struct {
		Project     string      `json:"project"`
		Destination destination `json:"destination"`
		SyncPolicy  struct {
			SyncOptions []string `json:"syncOptions"`
		} `json:"syncPolicy"`
	} `json:"spec"`
	Status struct {
		// Resources are the last comparison's result, which whoever can write the Application can forge.
		Resources []nominee `json:"resources"`
	} `json:"status"`
}

type destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type nominee struct {
	Group             string `json:"group"`
	Kind              string `json:"kind"`
	Namespace         string `json:"namespace"`
	Name              string `json:"name"`
	NeedsConfirmation bool   `json:"requiresDeletionConfirmation"`
}

func (n nominee) key() related.Key {
	return related.Key{Group: n.Group, Kind: n.Kind, Namespace: n.Namespace, Name: n.Name}
}

func keyOf(object *prune.Object) related.Key {
	return related.Key{Group: object.GroupVersionKind().Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

func isCascade(finalizer string) bool {
	return finalizer == cascadeFinalizer || finalizer == foregroundFinalizer || finalizer == backgroundFinalizer
}

// inForeground goes by the first of the cascade's finalizers, as Argo CD does.
func inForeground(app *application) bool {
	first := slices.IndexFunc(app.Finalizers, isCascade)
	return first < 0 || app.Finalizers[first] != backgroundFinalizer
}

func awaitsHooks(app *application) bool { return slices.Contains(app.Finalizers, preDeleteFinalizer) }

// refuseOperation keeps a sync from creating again what the cascade has deleted.
func refuseOperation(app *application) error {
	if app.Fields.Operation == nil {
		return nil
	}
	return backend.Refuse("%s has a sync that has not ended, which Argo CD waits for; terminate it or, if no controller runs, "+
		`patch the Application with {"operation":null}`, app)
}

// approved reports whether a person has confirmed this deletion, not an earlier one.
func approved(app *application) bool {
	when, err := time.Parse(time.RFC3339, app.Annotations[approvalAnnotation])
	return err == nil && app.DeletionTimestamp != nil && !when.Before(app.DeletionTimestamp.Time)
}

// syncOption is an object's own value, or else the Application's.
func syncOption(app *application, object *prune.Object, name string) string {
	for _, option := range slices.Concat(listIn(object, "argocd.argoproj.io/sync-options"), app.Fields.Spec.SyncPolicy.SyncOptions) {
		if value, found := strings.CutPrefix(option, name+"="); found {
			return value
		}
	}
	return ""
}

func listIn(object *prune.Object, annotation string) (items []string) {
	for item := range strings.SplitSeq(object.Annotations[annotation], ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

func waveOf(object *prune.Object) int {
	for _, annotation := range []string{"argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"} {
		if wave, err := strconv.Atoi(object.Annotations[annotation]); err == nil {
			return wave
		}
	}
	return 0
}

func projectName(app *application) string { return cmp.Or(app.Fields.Spec.Project, "default") }

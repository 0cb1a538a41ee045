package repair

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// recreatedBy names the act, so that a namespace that somebody else made is never deleted.
const recreatedBy = "lastrites.dev/recreated-by"

// Recreated brings back a namespace that was removed around its contents.
// Undoing it deletes the namespace, and with that all that is stranded there.
func Recreated(name string) *Repair {
	return &Repair{
		Kind: RecreateNamespace, Object: &kube.Object{Kind: kube.Namespaces, ObjectMeta: metav1.ObjectMeta{Name: name}},
		Summary: fmt.Sprintf("Create the namespace %s again, empty it, and delete it", name),
		Risk:    "Everything that is stranded there is deleted; it is all in this plan.",
		prepare: func(ctx context.Context, client *kube.Client, _ *kube.Object, act *ledger.Act, m mark) (func() error, error) {
			namespace := corev1.Namespace{ObjectMeta: m.onNew(name)}
			namespace.Annotations[recreatedBy] = act.ID
			act.Change = encoded(namespace)
			return func() error { return create(ctx, client, kube.Namespaces, namespace) }, nil
		},
	}
}

func deleteNamespace(ctx context.Context, rp *Repairer, current *kube.Object, act *ledger.Act) (string, error) {
	switch {
	case current == nil:
		return objectGone, nil
	case current.Annotations[recreatedBy] != act.ID:
		return "somebody else has made a namespace of that name, which was left alone", nil
	case current.Terminating():
		return "the namespace is being deleted", nil
	}
	reason, err := rp.reasonToKeep(ctx, current)
	if err != nil {
		return "", err
	}
	if reason == "" {
		return "the namespace was deleted again", rp.client.DeleteUnchanged(ctx, current)
	}
	// The right to create and delete namespaces is all that this repair needs.
	if err := unmark(ctx, rp.client, current, act.ID); err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	return "the namespace was kept, because " + reason, nil
}

func (rp *Repairer) reasonToKeep(ctx context.Context, namespace *kube.Object) (string, error) {
	contents, err := Contents(ctx, rp.client, namespace.Name)
	if err != nil {
		return "", err
	}
	lookup := marks.Remembered(rp.client.Lookup)
	for _, object := range append(contents, namespace) {
		held, err := rp.known.FindHold(ctx, object, lookup)
		if err != nil {
			return "", err
		}
		if held != nil {
			return held.String(), nil
		}
	}
	for _, object := range contents {
		if isNewcomer(object, namespace) {
			return object.String() + " has been created in it since", nil
		}
	}
	return "", nil
}

// isNewcomer reports whether an object shows a recreated namespace to be in use.
// What a handler made, what has an owner, and what every namespace is given, does not.
func isNewcomer(object, namespace *kube.Object) bool {
	ours := len(object.ManagedFields) > 0 && object.ManagedFields[0].Manager == "lastrites" && object.Kind.Group != ""
	return !object.Terminating() && !object.CreationTimestamp.Before(&namespace.CreationTimestamp) && !ours &&
		len(object.OwnerReferences) == 0 && !catalog.IsFurniture(object.Kind.String(), &object.ObjectMeta)
}

// Contents is all that deleting a namespace would delete, less Kubernetes' own
// Events. It fails if any kind or API group cannot be listed.
func Contents(ctx context.Context, client *kube.Client, namespace string) ([]*kube.Object, error) {
	inventory, err := client.Inventory(ctx, namespace)
	if err != nil {
		return nil, err
	}
	if err := inventory.Incomplete(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(inventory.Objects, func(object *kube.Object) bool { return object.Kind.Is(kube.Events) }), nil
}

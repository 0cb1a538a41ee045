package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/hold"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ledger"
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
		prepare: func(ctx context.Context, client *kube.Client, _ *kube.Object, act *ledger.Act) (write func() error, err error) {
			act.Change, err = json.Marshal(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{recreatedBy: act.ID}}})
			return func() error {
				_, err := kube.Do(ctx, kube.Namespaces.Request(client.REST.Post(), "").SetHeader("Content-Type", "application/json").Body([]byte(act.Change)))
				return err
			}, err
		},
	}
}

func deleteNamespace(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act) (string, error) {
	switch {
	case current.Annotations[recreatedBy] != act.ID:
		return "somebody else has made a namespace of that name, which was left alone", nil
	case hold.On(current) != nil:
		return "the namespace was kept, because " + hold.On(current).String(), nil
	case current.Terminating():
		return "the namespace is being deleted", nil
	}
	contents, err := Contents(ctx, client, current.Name)
	if err != nil {
		return "", err
	}
	for _, object := range contents {
		if mark := hold.On(object); mark != nil && mark.Annotation != "" {
			return "the namespace was kept, because " + mark.String(), nil
		} else if isNewcomer(object, current) {
			return "the namespace was kept, because " + object.String() + " has been created in it since", nil
		}
	}
	return "the namespace was deleted again", client.DeleteUnchanged(ctx, current)
}

// furniture is what Kubernetes puts in every new namespace.
var furniture = []string{"serviceaccounts/default", "configmaps/kube-root-ca.crt"}

// isNewcomer reports whether an object shows a recreated namespace to be in use.
// What a handler made, and what has an owner, does not.
func isNewcomer(object, namespace *kube.Object) bool {
	ours := len(object.ManagedFields) > 0 && object.ManagedFields[0].Manager == "lastrites" && object.Kind.Group != ""
	return !object.Terminating() && !object.CreationTimestamp.Before(&namespace.CreationTimestamp) && !ours &&
		len(object.OwnerReferences) == 0 && !slices.Contains(furniture, object.Kind.String()+"/"+object.Name)
}

// Contents is all that deleting a namespace would delete, less Events. It fails
// if any kind cannot be listed.
func Contents(ctx context.Context, client *kube.Client, namespace string) (contents []*kube.Object, err error) {
	found, err := client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	for _, served := range found.Kinds {
		if served.Namespaced && served.Can("list", "delete") && served.Kind.Kind != kube.Events.Kind {
			objects, err := client.ListStored(ctx, served, namespace)
			if err != nil {
				return nil, err
			}
			contents = append(contents, objects...)
		}
	}
	return contents, nil
}

package terraform

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const maxSecretFinalizer = 53

// secretFinalizer is what lockSecretDeletion puts on an object's git Secrets.
// Being cut short, it can be the same for several objects.
func (o *object) secretFinalizer() string {
	name := o.finalizer() + "/" + o.Name
	if len(name) > maxSecretFinalizer {
		return strings.TrimRight(strings.TrimRight(name[:maxSecretFinalizer], "-"), ".")
	}
	return name
}

func (o *object) gitSecrets() (keys []related.Key) {
	for _, method := range o.Fields.Spec.SCMAuthMethods {
		for _, ref := range []backend.SecretKey{method.Git.HTTPS.Token, method.Git.SSH.Key} {
			if len(validation.IsDNS1123Subdomain(ref.Name)) == 0 {
				keys = append(keys, related.Key{Kind: "Secret", Namespace: cmp.Or(ref.Namespace, o.Namespace), Name: ref.Name})
			}
		}
	}
	return keys
}

// secretUsers are the objects that a finalizer on a Secret may stand for.
func secretUsers(ctx context.Context, cluster related.Kubernetes, secret related.Key, finalizer string) ([]*object, error) {
	objects, err := listObjects(ctx, cluster, metav1.NamespaceAll)
	return slices.DeleteFunc(objects, func(o *object) bool {
		return o.secretFinalizer() != finalizer || !slices.Contains(o.gitSecrets(), secret)
	}), err
}

// releaseGitSecrets leaves a Secret in another namespace to [cleanGitSecret].
func (c *cleanup) releaseGitSecrets(ctx context.Context) error {
	finalizer := c.object.secretFinalizer()
	for _, key := range c.object.gitSecrets() {
		if key.Namespace != c.object.Namespace {
			continue
		}
		secret, err := backend.Find[struct{}](ctx, c.cluster, key)
		if err != nil {
			return err
		}
		if secret == nil || !slices.Contains(secret.Finalizers, finalizer) {
			continue
		}
		users, err := secretUsers(ctx, c.cluster, key, finalizer)
		if err == nil && !slices.ContainsFunc(users, func(user *object) bool { return user.UID != c.object.UID }) {
			err = secret.RemoveFinalizer(ctx, c.cluster, finalizer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cleanGitSecret answers for a locked Secret that is itself being deleted.
func cleanGitSecret(ctx context.Context, req workers.Request) (workers.Result, error) {
	operators := func(kind schema.GroupKind) bool { return strings.HasPrefix(req.Finalizer, "finalizer."+kind.Group+"/") }
	if !slices.ContainsFunc(kinds, operators) {
		return workers.Result{}, backend.RefuseUnknown("terraform", req)
	}
	secret := related.Key{Kind: "Secret", Namespace: req.Object.Namespace, Name: req.Object.Name}
	users, err := secretUsers(ctx, req.Kubernetes, secret, req.Finalizer)
	if err != nil {
		return workers.Result{}, err
	}
	if len(users) == 0 {
		return backend.Cleaned("the object that locked this Secret is gone, or no longer uses it"), nil
	}
	for _, user := range users {
		if user.DeletionTimestamp == nil {
			return workers.Result{}, backend.Refuse("%s needs this Secret to fetch its module; delete that first, then replay", user)
		}
	}
	return waiting("%s, which needs this Secret", users[0]), nil
}

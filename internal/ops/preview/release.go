package preview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/helmrelease"
	"github.com/lastrites/lastrites/internal/kube"
)

var errNoRelease = errors.New("no Secret stores it")

type releaseKey struct{ namespace, name string }

// storedRelease is a Helm release. Release is nil if its latest Secret cannot be read.
type storedRelease struct {
	*helmrelease.Release
	// secrets has the latest revision first.
	secrets []*kube.Object
}

func (s *storedRelease) readable() bool { return s != nil && s.Release != nil }

// release is nil if no Secret of it is in sight.
func (c *Cluster) release(key releaseKey) (*storedRelease, error) {
	return c.releases.Get(key, func() (*storedRelease, error) {
		all, err := c.survey.List(secrets, key.namespace)
		if err != nil {
			return nil, fmt.Errorf("look for the Helm release %q: %w", key.name, err)
		}
		stored := &storedRelease{}
		for _, secret := range all {
			if name, _ := helmrelease.Revision(secret.Labels); name == key.name {
				stored.secrets = append(stored.secrets, secret)
			}
		}
		if len(stored.secrets) == 0 {
			return nil, fmt.Errorf("the release %q in namespace %q: %w; helm list -A shows where each is", key.name, key.namespace, errNoRelease)
		}
		slices.SortFunc(stored.secrets, func(a, b *kube.Object) int { return cmp.Compare(revisionOf(b), revisionOf(a)) })
		latest, err := c.view.Get(c.ctx, kube.Secrets, key.namespace, stored.secrets[0].Name)
		if err == nil {
			stored.Release, err = releaseIn(latest)
		}
		if err != nil {
			return stored, fmt.Errorf("read %s: %w", stored.secrets[0], err)
		}
		return stored, nil
	})
}

func releaseIn(secret *kube.Object) (*helmrelease.Release, error) {
	var body corev1.Secret
	if err := secret.Decode(&body); err != nil {
		return nil, err
	}
	return helmrelease.Decode(body.Data[helmrelease.DataKey])
}

func revisionOf(secret *kube.Object) int {
	_, revision := helmrelease.Revision(secret.Labels)
	return revision
}

// uninstalls names what Helm deletes, apart from the release's own Secrets.
func (s *storedRelease) uninstalls() (names []catalog.Needed) {
	for _, object := range s.Objects {
		if !object.Kept && s.Status != helmrelease.Uninstalled {
			names = append(names, catalog.Needed{Kind: object.Kind.GroupKind(), Namespace: object.Namespace, Name: object.Name})
		}
	}
	return names
}

// releaseOf is the release that Helm has last marked an object with, if any.
func releaseOf(object *kube.Object) releaseKey {
	return releaseKey{object.Annotations["meta.helm.sh/release-namespace"], object.Annotations["meta.helm.sh/release-name"]}
}

// Uninstall is the target of `helm uninstall`.
func (c *Cluster) Uninstall(namespace, name string) (Target, error) {
	stored, err := c.release(releaseKey{namespace, name})
	if err != nil {
		return Target{}, err
	}
	target := Target{Release: stored.Release}
	for _, needed := range stored.uninstalls() {
		object, err := c.survey.Find(needed.Kind, needed.Namespace, needed.Name)
		switch {
		case kube.Absent(err):
		case err != nil:
			target.unread = append(target.unread, fmt.Errorf("the release's %s %s: %w", needed.Kind.Kind, needed.Name, err))
		case releaseOf(object) == releaseKey{} || releaseOf(object) == releaseKey{stored.Namespace, name}:
			target.Objects = append(target.Objects, object)
		default:
			target.adopted = append(target.adopted, object)
		}
	}
	target.Objects = append(target.Objects, stored.secrets...)
	return target, nil
}

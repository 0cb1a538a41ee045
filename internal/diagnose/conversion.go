package diagnose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lastrites/lastrites/internal/kube"
)

// definition is what a CRD says about conversion.
type definition struct {
	object *kube.Object
	Spec   struct {
		Versions []struct {
			Name    string `json:"name"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
		Conversion struct {
			Strategy string `json:"strategy"`
			Webhook  struct {
				ClientConfig struct {
					Service *serviceReference `json:"service"`
				} `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

func (d *definition) converts() bool { return d != nil && d.Spec.Conversion.Strategy == "Webhook" }

func (d *definition) storageVersion() string {
	for _, version := range d.Spec.Versions {
		if version.Storage {
			return version.Name
		}
	}
	return ""
}

func builtIn(kind kube.Kind) bool {
	return scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Is(kube.CRDs) || kind.Is(apiServices)
}

// definitionOf is nil for a kind that has no CRD, or whose CRD cannot be read.
func (w *walk) definitionOf(kind kube.Kind) *definition {
	if builtIn(kind) {
		return nil
	}
	found := w.definitions.get(kind.GroupKind(), func() result[*definition] {
		object, err := w.find(w.ctx, kube.CRDs.GroupKind(), "", kind.String())
		if err != nil {
			return result[*definition]{err: err}
		}
		d := &definition{object: object}
		return resultOf(d, object.Decode(d))
	})
	w.couldNot("read the CRD of", kind.String(), found.err)
	return found.value
}

func conversionFailed(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for ")
}

// checkListable blames a conversion webhook for a list of children that fails.
// Objects that could be read in another version carry the cause themselves.
func (w *walk) checkListable(n *Node, list *listing) {
	failure := list.preferredErr
	if !conversionFailed(failure) && (!timedOut(failure) || !w.definitionOf(list.kind.Kind).converts()) {
		return
	}
	if list.err != nil || n.Object.Kind.Is(kube.Namespaces) && !slices.ContainsFunc(list.objects, (*kube.Object).Terminating) {
		w.blameConversion(n, list.kind.Kind, failure)
	}
}

// checkCaches finds a dead conversion webhook that holds a namespace with no
// object of its kind. One object anywhere that cannot be converted keeps the
// API server's cache of the kind from filling, and the namespace controller's
// lists need that cache. Paged lists, like ours, go round it.
func (w *walk) checkCaches(n *Node, lists []*listing) {
	suspects := slices.DeleteFunc(slices.Clone(lists), func(list *listing) bool {
		// With one version served, the namespace's conditions give the hint.
		mentioned := bytes.Contains(n.Object.Body, []byte(list.kind.APIVersion()+", Kind="+list.kind.Kind.Kind))
		mentioned = mentioned || bytes.Contains(n.Object.Body, []byte(cacheNotReady))
		return builtIn(list.kind.Kind) || list.err != nil || len(list.kind.Versions) == 1 && !mentioned
	})
	for i, failure := range inParallel(suspects, func(list *listing) error {
		return w.caches.get(list.kind.Kind, func() error {
			ctx, cancel := context.WithTimeout(w.ctx, w.Timeout)
			defer cancel()
			// The selector keeps the answer empty.
			_, err := kube.Do(ctx, list.kind.Request(w.Client.REST.Get(), n.Object.Name).Param("labelSelector", "lastrites.dev/none").MaxRetries(0))
			return err
		})
	}) {
		if !apierrors.IsTooManyRequests(failure) {
			continue
		}
		if !conversionFailed(failure) {
			failure = w.whyUncached(suspects[i].kind, failure)
		}
		if failure != nil {
			w.blameConversion(n, suspects[i].kind.Kind, failure).note("The API server cannot cache this kind, which holds up every namespace.")
		}
	}
}

// cacheNotReady is all that an API server before 1.33 says of a cache that does not fill.
const cacheNotReady = "storage is (re)initializing"

// whyUncached tells a dead conversion webhook from a cache that is merely
// starting, or a busy server. It is nil for those.
func (w *walk) whyUncached(kind kube.Served, refusal error) error {
	crd := w.definitionOf(kind.Kind)
	if !strings.Contains(refusal.Error(), cacheNotReady) || !crd.converts() {
		return nil
	}
	failure := w.list(w.ctx, kind, "", false).preferredErr
	switch {
	case conversionFailed(failure), timedOut(failure):
		return failure
	case failure != nil && w.conversionTrouble(crd) != "":
		return refusal
	}
	return nil
}

// checkConversion blames a dead conversion webhook only if this object needs
// it. A dry run cannot tell, since it passes where the write fails.
func (w *walk) checkConversion(n *Node) bool {
	kind := n.Object.Kind
	if builtIn(kind) || !n.Object.Terminating() && !n.due {
		return false
	}
	failure := w.conversions.get(kind, func() error { return w.tryConversion(n.Object) })
	if failure == nil {
		return false
	}
	detail := w.blameConversion(n, kind, failure).Conversion
	detail.Readable = appendNew(detail.Readable, kind.Version)
	return true
}

// tryConversion reads an object in the versions that its deletion passes
// through: the one that clients prefer, and the one that is written.
func (w *walk) tryConversion(object *kube.Object) error {
	kind := w.served[object.Kind.GroupKind()]
	crd := w.definitionOf(object.Kind)
	needed := appendNew(nil, kind.Version)
	if crd.converts() {
		needed = appendNew(needed, crd.storageVersion())
	} else if crd != nil {
		return nil
	}
	for _, version := range needed {
		if version == object.Kind.Version {
			continue
		}
		if !slices.Contains(kind.Versions, version) {
			if trouble := w.conversionTrouble(crd); trouble != "" {
				return errors.New("it is stored as " + version + ", which is not served")
			}
			continue
		}
		ctx, cancel := context.WithTimeout(w.ctx, w.Timeout)
		_, err := w.Client.Get(ctx, kind.At(version), object.Namespace, object.Name)
		cancel()
		if conversionFailed(err) || timedOut(err) && crd.converts() {
			return err
		}
	}
	return nil
}

func (w *walk) conversionTrouble(crd *definition) string {
	if !crd.converts() || crd.Spec.Conversion.Webhook.ClientConfig.Service == nil {
		return ""
	}
	backend := crd.Spec.Conversion.Webhook.ClientConfig.Service
	return w.service(backend.Namespace, backend.Name).trouble
}

func (w *walk) blameConversion(n *Node, kind kube.Kind, failure error) *Cause {
	object, detail := named(kube.CRDs, "", kind.String()), &DeadConversion{}
	crd := w.definitionOf(kind)
	if crd != nil {
		object, detail = crd.object, &DeadConversion{CRD: crd.object, StorageVersion: crd.storageVersion()}
	}
	cause := newCause(ConversionWebhookUnavailable, object.Reference(), soleFinalizer(n),
		fmt.Sprintf("Its conversion webhook cannot be called, so %s objects that need converting can be neither listed nor changed.", kind.Kind),
		w.repair(n, "Get the webhook running. Or switch conversion off for a moment; whatever is written meanwhile can lose fields."))
	cause.Conversion = detail
	cause.note(w.conversionTrouble(crd), "A read fails: "+excuse(failure))
	return w.blame(n, cause)
}

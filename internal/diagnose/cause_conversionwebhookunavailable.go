package diagnose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
)

// ConversionWebhookUnavailable is a CRD's conversion webhook that cannot be called. It names the CRD.
const ConversionWebhookUnavailable Reason = "ConversionWebhookUnavailable"

func init() {
	register(definition{reason: ConversionWebhookUnavailable, Traits: Traits{Repairable, Lasts}, ofObject: (*walk).checkConversion})
}

// checkConversion blames a dead conversion webhook only if this object needs
// it. A dry run cannot tell, since it passes where the write fails.
func (w *walk) checkConversion(n *Node) {
	for _, list := range n.lists {
		w.checkListable(n, list)
	}
	if w.awaitsEveryAPI(n) {
		w.checkCaches(n)
	}
	kind := n.Object.Kind
	if builtIn(kind) || (!n.Object.Terminating() && !n.due && !w.foresees(n)) {
		return
	}
	failure := w.conversions.Value(kind, func() error { return w.tryConversion(n.Object) })
	if failure != nil {
		w.obstruct(n, w.deadConversion(n, kind, failure))
	}
}

// checkListable blames the webhook for a list of children that fails. Objects
// that could be read in another version carry the cause themselves.
func (w *walk) checkListable(n *Node, list *listing) {
	failure := list.preferredErr
	hangs := timedOut(failure) && w.crdOf(list.kind.Kind).converts()
	if !kube.ConversionFailed(failure) && !hangs {
		return
	}
	unreached := n.Object.Kind.Is(kube.Namespaces) && !slices.ContainsFunc(list.objects, (*kube.Object).Terminating)
	if list.err != nil || unreached {
		w.blame(n, w.deadConversion(n, list.kind.Kind, failure))
	}
}

// checkCaches finds a dead conversion webhook that holds a namespace with no
// object of its kind. One object anywhere that cannot be converted keeps the
// API server's cache of the kind from filling, and the namespace controller's
// lists need that cache. Paged lists, like ours, go round it.
func (w *walk) checkCaches(n *Node) {
	mentions := func(text string) bool { return bytes.Contains(n.Object.Body, []byte(text)) }
	var suspects []kube.Served
	for _, list := range n.lists {
		kind := list.kind
		if builtIn(kind.Kind) || list.err != nil {
			continue
		}
		// With one version served, the namespace's conditions give the hint.
		if len(kind.Versions) > 1 || mentions(kind.APIVersion()+", Kind="+kind.Kind.Kind) || mentions(kube.CacheNotReady) {
			suspects = append(suspects, kind)
		}
	}
	refusals := batch.Map(parallelLists, suspects, func(kind kube.Served) error {
		return w.caches.Value(kind.Kind, func() error {
			ctx, cancel := context.WithTimeout(w.ctx, w.Timeout)
			defer cancel()
			return w.Client.ProbeCache(ctx, kind.Kind, n.Object.Name)
		})
	})
	for i, kind := range suspects {
		if failure := w.whyUncached(kind, refusals[i]); failure != nil {
			cause := w.blame(n, w.deadConversion(n, kind.Kind, failure))
			cause.note("The API server cannot cache this kind, which holds up every namespace.")
		}
	}
}

// whyUncached tells a dead conversion webhook from a cache that is merely
// starting, or a busy server. It is nil for those.
func (w *walk) whyUncached(kind kube.Served, refusal error) error {
	switch {
	case !apierrors.IsTooManyRequests(refusal):
		return nil
	case kube.ConversionFailed(refusal):
		return refusal
	case !strings.Contains(refusal.Error(), kube.CacheNotReady) || !w.crdOf(kind.Kind).converts():
		return nil
	}
	failure := w.list(kind, "", false).preferredErr
	switch {
	case kube.ConversionFailed(failure), timedOut(failure):
		return failure
	case failure != nil && w.conversionTrouble(kind.Kind) != "":
		return refusal
	}
	return nil
}

// tryConversion reads an object in the versions that its deletion passes
// through: the one that clients prefer, and the one that is written.
func (w *walk) tryConversion(object *kube.Object) error {
	kind := w.served[object.Kind.GroupKind()]
	defined := w.crdOf(object.Kind)
	needed := appendNew(nil, kind.Version)
	if defined != nil {
		if !defined.converts() {
			return nil
		}
		for _, version := range defined.Spec.Versions {
			if version.Storage {
				needed = appendNew(needed, version.Name)
			}
		}
		if len(needed) > 1 && w.wouldNotAnswer(defined.Spec.Conversion.Webhook.ClientConfig.Service) != "" {
			return errors.New("it is stored as " + needed[1] + ", and read as " + needed[0])
		}
	}
	for _, version := range needed {
		switch {
		case version == object.Kind.Version:
		case slices.Contains(kind.Versions, version):
			_, err := w.get(kind.At(version), object.Namespace, object.Name)
			if kube.ConversionFailed(err) || (timedOut(err) && defined.converts()) {
				return err
			}
		case w.conversionTrouble(object.Kind) != "":
			return errors.New("it is stored as " + version + ", which is not served")
		}
	}
	return nil
}

func (w *walk) conversionTrouble(kind kube.Kind) string {
	defined := w.crdOf(kind)
	if !defined.converts() {
		return ""
	}
	return w.service(defined.Spec.Conversion.Webhook.ClientConfig.Service).trouble
}

func (w *walk) deadConversion(n *Node, kind kube.Kind, failure error) *Cause {
	cause := newCause(ConversionWebhookUnavailable, named(kube.CRDs, "", kind.String()), n.soleFinalizer(),
		fmt.Sprintf("Its conversion webhook cannot be called, so %s objects that need converting can be neither listed nor changed.", kind.Kind),
		w.repair(n, "Get the webhook running. Or switch conversion off for a moment; whatever is written meanwhile can lose fields."))
	if defined := w.crdOf(kind); defined != nil {
		cause.Object = defined.object.Reference()
		cause.Broken = defined.object
		cause.stopped = w.stoppedBehind(defined.Spec.Conversion.Webhook.ClientConfig.Service)
	}
	cause.note(w.conversionTrouble(kind), "A read fails: "+excuse(failure))
	return cause
}

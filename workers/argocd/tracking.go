package argocd

import (
	"cmp"
	"strings"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

// The tracking methods.
const (
	byAnnotation = "annotation"
	byBoth       = "annotation+label"
	byLabel      = "label"
)

const (
	trackingAnnotation     = "argocd.argoproj.io/tracking-id"
	installationAnnotation = "argocd.argoproj.io/installation-id"
	defaultLabel           = "app.kubernetes.io/instance"
	// chartLabel is the instanceLabelKey that Argo CD's Helm chart sets.
	chartLabel = "argocd.argoproj.io/instance"
)

// tracking is how one Application's objects are marked.
type tracking struct {
	instance              string
	byLabel               bool
	label, installationID string
	// Each of these means that neither the config nor argocd-cm vouches for the default.
	methodAssumed, labelAssumed, installationAssumed bool
}

// trackingOf refuses a config that argocd-cm contradicts: it would miss the members, or take others for them.
func trackingOf(app *application, c config, s settings) (tracking, error) {
	t := tracking{
		instance: app.Name, byLabel: c.TrackingMethod == byLabel, installationID: c.InstallationID,
		label:         cmp.Or(c.InstanceLabelKey, s.data.InstanceLabelKey, defaultLabel),
		methodAssumed: c.TrackingMethod == "" && s.data.TrackingMethod == "",
		labelAssumed:  c.InstanceLabelKey == "" && !s.found, installationAssumed: c.InstallationID == "" && !s.found,
	}
	if app.Namespace != c.Namespace {
		t.instance = app.Namespace + "_" + app.Name
	}
	const differs = "argocd-cm has the %s %q; give the config's %[1]s that value"
	switch {
	case s.data.TrackingMethod != "" && (s.data.TrackingMethod == byLabel) != t.byLabel:
		return t, backend.Refuse(differs, "trackingMethod", s.data.TrackingMethod)
	case s.found && t.byLabel && cmp.Or(s.data.InstanceLabelKey, defaultLabel) != t.label:
		return t, backend.Refuse(differs, "instanceLabelKey", cmp.Or(s.data.InstanceLabelKey, defaultLabel))
	case s.found && !t.byLabel && s.data.InstallationID != t.installationID:
		return t, backend.Refuse(differs, "installationID", s.data.InstallationID)
	}
	return t, nil
}

// marks reports whether Argo CD would take an object's mark for the Application's.
func (t tracking) marks(object *prune.Object) bool {
	if t.byLabel {
		return object.Labels[t.label] == t.instance
	}
	return t.namedIn(object) && object.Annotations[installationAnnotation] == t.installationID
}

func (t tracking) namedIn(object *prune.Object) bool {
	return strings.HasPrefix(object.Annotations[trackingAnnotation], t.instance+":")
}

// copied reports whether an object's tracking ID, INSTANCE:GROUP/KIND:NAMESPACE/NAME, describes another.
func (t tracking) copied(object *prune.Object) bool {
	if t.byLabel {
		return false
	}
	key := keyOf(object)
	place, ofKind := strings.CutPrefix(object.Annotations[trackingAnnotation], t.instance+":"+key.Group+"/"+key.Kind+":")
	namespace, name, _ := strings.Cut(place, "/")
	// A cluster-scoped object's ID has the destination's namespace.
	return !ofKind || name != key.Name || (namespace != key.Namespace && key.Namespace != "")
}

// doubt says which setting would make an unmarked object a member, where that setting is only assumed.
func (t tracking) doubt(object *prune.Object) string {
	labelled := object.Labels[t.label] == t.instance || object.Labels[chartLabel] == t.instance
	switch {
	case t.methodAssumed && labelled && object.Annotations[trackingAnnotation] == "":
		return "it has the Application's label and no tracking ID; set the config's trackingMethod to label if Argo CD went by that, " +
			"as it did before 3.0, or else to annotation"
	case t.byLabel && t.labelAssumed && labelled:
		return "it has the Application's name in the label " + chartLabel + "; set the config's instanceLabelKey"
	case !t.byLabel && t.installationAssumed && t.namedIn(object):
		return "its tracking ID has an installation ID beside it; if that is this Argo CD's, set the config's installationID"
	}
	return ""
}

// hasOwner includes the owners that Argo CD infers.
func hasOwner(object *prune.Object) bool {
	has := func(annotation string) bool { return object.Annotations[annotation] != "" }
	var inferred bool
	switch object.GroupVersionKind().GroupKind().String() {
	case "Endpoints":
		inferred = true
	case "Secret":
		inferred = has("kubernetes.io/service-account.name") && has("kubernetes.io/service-account.uid")
	case "ClusterServiceVersion.operators.coreos.com":
		inferred = has("olm.operatorGroup")
	}
	return inferred || len(object.OwnerReferences) > 0
}

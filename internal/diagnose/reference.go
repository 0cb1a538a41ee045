package diagnose

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

var (
	// notFound is the API server's wording, and controller-runtime's: `secrets "login" not found`.
	notFound = regexp.MustCompile(`(?i)([a-z][a-z0-9.-]*) \\?["']?(?:([a-z0-9-]+)/)?([a-z0-9][a-z0-9.:-]*)\\?["']? (?:was )?not found`)

	// inputFields are the usual names of a field that leads to what a controller logs in with.
	inputFields = []struct {
		name *regexp.Regexp
		kind string
	}{
		{regexp.MustCompile(`^serviceAccount(Name|Ref)$`), "ServiceAccount"},
		{regexp.MustCompile(`[sS]ecret(Key)?Ref$|(?i:credentials?|kubeconfig|auth|token|password)Secret(Name)?$`), "Secret"},
		{regexp.MustCompile(`[cC]onfigMap(Key)?Ref$`), "ConfigMap"},
	}
	// notInputs hold what a controller writes, or what it hands to something else.
	notInputs = regexp.MustCompile(`(?i)^(write|publish|target|output|manifest|values)|template`)
)

// saidMissing lists the objects that a message says were not found, and that indeed do not exist.
// A message seldom gives the namespace, so one must be in none of those where it may be meant.
func (w *walk) saidMissing(message string, holder *kube.Object, controller *workload) (absent []*kube.Object) {
	for _, match := range notFound.FindAllStringSubmatch(message, fewFacts) {
		kinds, _ := KindsNamed(w.discovery, match[1])
		if len(kinds) != 1 {
			continue
		}
		kind := kinds[0]
		name := match[3]
		home := ""
		if controller != nil {
			home = controller.Namespace
		}
		namespaces := []string{holder.Namespace, cmp.Or(home, holder.Namespace)}
		if given := cmp.Or(match[2], w.namespaceInSpec(holder, name)); given != "" {
			namespaces = []string{given}
		}
		if !slices.ContainsFunc(namespaces, func(namespace string) bool { return w.mayExist(kind, namespace, name) }) {
			absent = append(absent, named(kind.Kind, cmp.Or(namespaces...), name))
		}
	}
	return absent
}

// mayExist looks in every namespace if it is given none.
func (w *walk) mayExist(kind kube.Served, namespace, name string) bool {
	list := w.list(kind, namespace, false)
	w.unlisted(list)
	return list.err != nil || slices.ContainsFunc(list.objects, func(object *kube.Object) bool { return object.Name == name })
}

func (w *walk) namespaceInSpec(holder *kube.Object, name string) string {
	for _, reference := range w.referencesOf(holder) {
		if reference.Name == name {
			return reference.Namespace
		}
	}
	return ""
}

// referencesOf reads a spec by the usual conventions.
func (w *walk) referencesOf(holder *kube.Object) []catalog.Needed {
	var body struct {
		Spec any `json:"spec"`
	}
	// Without a body there are none.
	_ = holder.Decode(&body)
	return w.referencesIn(holder, "spec", body.Spec)
}

func (w *walk) referencesIn(holder *kube.Object, path string, value any) (found []catalog.Needed) {
	items, _ := value.([]any)
	for _, item := range items {
		found = append(found, w.referencesIn(holder, path+"[]", item)...)
	}
	fields, _ := value.(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if notInputs.MatchString(field) {
			continue
		}
		if reference, is := w.asReference(holder, field, fields[field]); is {
			reference.Field = quote(path + "." + field)
			found = append(found, reference)
			continue
		}
		found = append(found, w.referencesIn(holder, path+"."+field, fields[field])...)
	}
	return found
}

// asReference takes the kind from the reference itself, or from the name of its field.
func (w *walk) asReference(holder *kube.Object, field string, value any) (reference catalog.Needed, is bool) {
	fields, _ := value.(map[string]any)
	text := func(name string) string {
		text, _ := fields[name].(string)
		return text
	}
	bare, _ := value.(string)
	reference = catalog.Needed{Namespace: cmp.Or(text("namespace"), holder.Namespace), Name: cmp.Or(bare, text("name"))}
	if reference.Name == "" || fields["optional"] == true {
		return reference, false
	}
	for _, input := range inputFields {
		if input.name.MatchString(field) {
			reference.Kind = schema.GroupKind{Kind: input.kind}
			return reference, true
		}
	}
	stem, refers := strings.CutSuffix(field, "Ref")
	if !refers {
		return reference, false
	}
	group := cmp.Or(text("apiGroup"), text("group"), schema.FromAPIVersionAndKind(text("apiVersion"), "").Group)
	typeName := strings.TrimSuffix(text("kind")+"."+group, ".")
	if text("kind") == "" {
		typeName = stem + "." + holder.Kind.Group
	}
	kinds, _ := KindsNamed(w.discovery, typeName)
	if len(kinds) != 1 {
		return reference, false
	}
	reference.Kind = kinds[0].GroupKind()
	return reference, true
}

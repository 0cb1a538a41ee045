package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

var (
	// The usual ways to limit what a controller serves.
	namespaceSettings = []string{"WATCH_NAMESPACE", "WATCH_NAMESPACES", "--watch-namespace", "--watch-namespaces"}
	everywhereFlag    = "--watch-all-namespaces"
	selectorFlag      = "--watch-label-selector"

	// worthKeeping keeps a cluster's other settings, which may be secret, out of memory.
	worthKeeping = regexp.MustCompile(`(?i)namespace|selector|kubeconfig`)
)

type container struct {
	Name    string          `json:"name"`
	Image   string          `json:"image"`
	Command []string        `json:"command"`
	Args    []string        `json:"args"`
	Env     []corev1.EnvVar `json:"env"`
}

// settings are a workload's flags and variables, each with the values that it is given. One that cannot be read is empty.
type settings map[string][]string

func settingsOf(containers []container, namespace string) settings {
	found := settings{}
	keep := func(name, value string) {
		if worthKeeping.MatchString(name) {
			found[name] = append(found[name], value)
		}
	}
	for _, c := range containers {
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
				variable.Value = namespace
			}
			keep(variable.Name, variable.Value)
		}
		words := slices.Concat(c.Command, c.Args)
		for i, word := range words {
			name, value, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(words) {
				value = words[i+1]
			}
			if strings.HasPrefix(name, "--") {
				keep(name, value)
			}
		}
	}
	return found
}

// logsInOtherwise reports whether a workload may act as something other than its service account.
func (s settings) logsInOtherwise() bool { return len(s["--kubeconfig"])+len(s["KUBECONFIG"]) > 0 }

// excludes says which setting keeps a workload from an object. It is empty unless one certainly does.
func (w *workload) excludes(object *kube.Object, controller catalog.Controller) string {
	for _, text := range w.settings[selectorFlag] {
		if selector, err := labels.Parse(text); err == nil && !selector.Matches(labels.Set(object.Labels)) {
			return quote(selectorFlag + "=" + text)
		}
	}
	if object.Namespace == "" {
		return ""
	}
	if slices.Contains(w.settings[everywhereFlag], "false") && object.Namespace != w.Namespace {
		return everywhereFlag + "=false"
	}
	mayBeIt := func(name string) bool { return name == object.Namespace || len(validation.IsDNS1123Label(name)) > 0 }
	for _, setting := range slices.Concat(namespaceSettings, controller.ServesIn) {
		served := strings.ReplaceAll(strings.Join(w.settings[setting], ","), " ", "")
		if !slices.ContainsFunc(strings.Split(served, ","), mayBeIt) {
			return quote(fmt.Sprintf("%s=%s", setting, served))
		}
	}
	return ""
}

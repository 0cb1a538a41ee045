package preview

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// outside lists the live objects that the deletion does not reach. Where the
// cluster cannot be searched, those are the ones in the namespaces that it touches.
func (r *reach) outside() (objects []*kube.Object) {
	seen := map[string]bool{}
	for _, namespace := range append([]string{""}, slices.Sorted(maps.Keys(r.searched))...) {
		for _, object := range r.survey.Inventory(namespace).Objects {
			if uid := string(object.UID); !seen[uid] && r.byUID[object.UID] == nil && !object.Terminating() {
				seen[uid] = true
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// stranded names what stays, and loses something that its own deletion will need.
func (r *reach) stranded() []string {
	return r.warnOfOutsiders("%s goes, and the deletion of %s would need it later", func(object *kube.Object) (lost []*node) {
		if !diagnose.NeedsController(object) {
			return nil
		}
		for _, support := range r.survey.Supports(object) {
			if support.Loss == diagnose.ControllerMissing || support.Loss == diagnose.ReferenceMissing {
				lost = r.appendNode(lost, support.Object)
			}
		}
		return lost
	})
}

// referrers names the workloads, webhooks and APIs that stay, and refer to something that goes.
func (r *reach) referrers() []string {
	names := r.byName()
	return r.warnOfOutsiders("%s goes, and is still referred to by %s", func(object *kube.Object) (lost []*node) {
		for _, reference := range r.referencesOf(object) {
			for _, n := range names[place{reference.Namespace, reference.Name}] {
				if n.Kind.GroupKind() == reference.Kind {
					lost = append(lost, n)
				}
			}
		}
		return lost
	})
}

// warnOfOutsiders gives one warning for each node that some of them lose.
func (r *reach) warnOfOutsiders(format string, loses func(*kube.Object) []*node) (warnings []string) {
	losers := map[*node][]*kube.Object{}
	for _, object := range r.outside() {
		for _, n := range loses(object) {
			losers[n] = append(losers[n], object)
		}
	}
	for _, n := range r.nodes {
		if len(losers[n]) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, n, some(slices.Compact(losers[n]))))
		}
	}
	return warnings
}

type podTemplate struct {
	Template struct {
		Spec corev1.PodSpec `json:"spec"`
	} `json:"template"`
}

// referrer has the fields by which Kubernetes' own kinds refer to others.
type referrer struct {
	Spec struct {
		corev1.PodSpec
		podTemplate
		JobTemplate struct {
			Spec podTemplate `json:"spec"`
		} `json:"jobTemplate"`
		Service *admissionv1.ServiceReference `json:"service"`
	} `json:"spec"`
	Webhooks []admissionv1.ValidatingWebhook `json:"webhooks"`
}

var referringKinds = []string{
	"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job", "Pod",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService",
}

func (r *reach) referencesOf(object *kube.Object) (references []catalog.Needed) {
	if diagnose.Custom(object.Kind) || !slices.Contains(referringKinds, object.Kind.Kind) {
		return nil
	}
	// The workload at the top speaks for those that it makes.
	if owner := metav1.GetControllerOf(object); owner != nil && slices.Contains(referringKinds, owner.Kind) {
		return nil
	}
	var body referrer
	if r.survey.Whole(object).Decode(&body) != nil {
		return nil
	}
	servers := []*admissionv1.ServiceReference{body.Spec.Service}
	for _, hook := range body.Webhooks {
		servers = append(servers, hook.ClientConfig.Service)
	}
	for _, server := range servers {
		if server != nil {
			references = append(references, catalog.Needed{Kind: services, Namespace: server.Namespace, Name: server.Name})
		}
	}
	for _, spec := range []corev1.PodSpec{body.Spec.PodSpec, body.Spec.Template.Spec, body.Spec.JobTemplate.Spec.Template.Spec} {
		references = append(references, referencesIn(spec, object.Namespace)...)
	}
	return references
}

// podReferences gathers what one Pod refers to.
type podReferences struct {
	namespace string
	found     []catalog.Needed
}

func (p *podReferences) add(kind schema.GroupKind, name string) {
	p.found = append(p.found, catalog.Needed{Kind: kind, Namespace: p.namespace, Name: name})
}

func referencesIn(spec corev1.PodSpec, namespace string) []catalog.Needed {
	p := podReferences{namespace: namespace}
	p.add(serviceAccounts, spec.ServiceAccountName)
	for _, secret := range spec.ImagePullSecrets {
		p.add(secrets, secret.Name)
	}
	for _, volume := range spec.Volumes {
		p.addVolume(volume)
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		p.addContainer(container)
	}
	return p.found
}

func (p *podReferences) addVolume(volume corev1.Volume) {
	switch {
	case volume.Secret != nil:
		p.add(secrets, volume.Secret.SecretName)
	case volume.ConfigMap != nil:
		p.add(configMaps, volume.ConfigMap.Name)
	case volume.PersistentVolumeClaim != nil:
		p.add(claims, volume.PersistentVolumeClaim.ClaimName)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				p.add(secrets, source.Secret.Name)
			}
			if source.ConfigMap != nil {
				p.add(configMaps, source.ConfigMap.Name)
			}
		}
	}
}

func (p *podReferences) addContainer(container corev1.Container) {
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			p.add(secrets, source.SecretRef.Name)
		}
		if source.ConfigMapRef != nil {
			p.add(configMaps, source.ConfigMapRef.Name)
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			p.addHosts(variable.Value)
		case from.SecretKeyRef != nil:
			p.add(secrets, from.SecretKeyRef.Name)
		case from.ConfigMapKeyRef != nil:
			p.add(configMaps, from.ConfigMapKeyRef.Name)
		}
	}
	p.addHosts(strings.Join(slices.Concat(container.Command, container.Args), " "))
}

// host is a name, with what makes a bare one look like a host: a scheme or a login before it, or a port after it.
var host = regexp.MustCompile(`(//|@)?([a-z0-9][a-z0-9.-]*)(:\d)?`)

// addHosts finds Services by their DNS names: SERVICE, SERVICE.NAMESPACE, and [POD.]SERVICE.NAMESPACE.svc[.DOMAIN].
func (p *podReferences) addHosts(text string) {
	for _, match := range host.FindAllStringSubmatch(text, -1) {
		labels := strings.Split(match[2], ".")
		if svc := slices.Index(labels, "svc"); svc >= 2 {
			labels = labels[svc-2 : svc]
		}
		if len(labels) == 2 {
			p.found = append(p.found, catalog.Needed{Kind: services, Namespace: labels[1], Name: labels[0]})
		} else if len(labels) == 1 && match[1]+match[3] != "" {
			p.add(services, labels[0])
		}
	}
}

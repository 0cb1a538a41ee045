package terraform

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// kinds are the operator's three generations, oldest first.
var kinds = []schema.GroupKind{
	{Group: "tf.isaaguilar.com", Kind: "Terraform"},
	{Group: "tf.galleybytes.com", Kind: "Terraform"},
	{Group: "infra3.galleybytes.com", Kind: "Tf"},
}

// object is a Terraform or a Tf, with the older and newer names of its fields
// folded into those of v1beta1.
type object struct{ *backend.Object[fields] }

type fields struct {
	Spec   spec   `json:"spec"`
	Status status `json:"status"`
}

type spec struct {
	IgnoreDelete       bool         `json:"ignoreDelete"`
	RequireApproval    bool         `json:"requireApproval"`
	KeepLatestPodsOnly bool         `json:"keepLatestPodsOnly"`
	ServiceAccount     string       `json:"serviceAccount"`
	Backend            string       `json:"backend"`
	Module             module       `json:"terraformModule"`
	TaskOptions        []taskOption `json:"taskOptions"`
	Credentials        []credential `json:"credentials"`
	SCMAuthMethods     []scmAuth    `json:"scmAuthMethods"`
	SSHTunnel          *struct{}    `json:"sshTunnel"`
	Setup              struct {
		ResourceDownloads []struct{} `json:"resourceDownloads"`
	} `json:"setup"`

	// TfModule is a Tf's name for Module.
	TfModule module `json:"tfModule"`
	v1alpha1Spec
}

type v1alpha1Spec struct {
	CustomBackend     string                       `json:"customBackend"`
	ModuleInline      string                       `json:"terraformModuleInline"`
	ModuleConfigMap   *corev1.ConfigMapKeySelector `json:"terraformModuleConfigMap"`
	Env               []corev1.EnvVar              `json:"env"`
	ResourceDownloads []struct{}                   `json:"resourceDownloads"`

	RunnerScript          *struct{} `json:"terraformRunnerExecutionScriptConfigMap"`
	PreInitDeleteScript   string    `json:"preInitDeleteScript"`
	PostInitDeleteScript  string    `json:"postInitDeleteScript"`
	PrePlanDeleteScript   string    `json:"prePlanDeleteScript"`
	PostPlanDeleteScript  string    `json:"postPlanDeleteScript"`
	PreApplyDeleteScript  string    `json:"preApplyDeleteScript"`
	PostApplyDeleteScript string    `json:"postApplyDeleteScript"`
}

type module struct {
	Inline    string                       `json:"inline"`
	ConfigMap *corev1.ConfigMapKeySelector `json:"configMapSelector"`
	// Misspelt is ConfigMap as it was first released. It takes precedence.
	Misspelt *corev1.ConfigMapKeySelector `json:"configMapSeclector"`
	Source   string                       `json:"source"`
}

// UnmarshalJSON also reads v1alpha1's module, which is only a source.
func (m *module) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &m.Source) == nil {
		return nil
	}
	type plain module
	return json.Unmarshal(data, (*plain)(m))
}

type taskOption struct {
	For     []string               `json:"for"`
	Env     []corev1.EnvVar        `json:"env"`
	EnvFrom []corev1.EnvFromSource `json:"envFrom"`
	Volumes []struct{}             `json:"volumes"`
	Script  struct {
		Source    string    `json:"source"`
		Inline    string    `json:"inline"`
		ConfigMap *struct{} `json:"configMapSelector"`
	} `json:"script"`
}

func (t taskOption) isFor(tasks ...string) bool {
	return slices.ContainsFunc(t.For, func(task string) bool { return task == "*" || slices.Contains(tasks, task) })
}

type credential struct {
	// Secret is in the object's namespace: the operator ignores any other.
	Secret corev1.LocalObjectReference `json:"secretNameRef"`
	AWS    struct {
		IRSA string `json:"irsa"`
		KIAM string `json:"kiam"`
	} `json:"aws"`
	ServiceAccountAnnotations map[string]string `json:"serviceAccountAnnotations"`
}

type scmAuth struct {
	Host string `json:"host"`
	Git  struct {
		HTTPS struct {
			Token backend.SecretKey `json:"tokenSecretRef"`
		} `json:"https"`
		SSH struct {
			Key backend.SecretKey `json:"sshKeySecretRef"`
		} `json:"ssh"`
	} `json:"git"`
}

type status struct {
	Phase            string  `json:"phase"`
	PodNamePrefix    string  `json:"podNamePrefix"`
	RetryEventReason *string `json:"retryEventReason"`
	Stage            stage   `json:"stage"`
	// Stages is v1alpha1's history, less its oldest generations.
	Stages []stage `json:"stages"`
}

type stage struct {
	Generation int64  `json:"generation"`
	Task       string `json:"podType"`
	Reason     string `json:"reason"`
}

func decodeObject(raw json.RawMessage) (*object, error) {
	decoded, err := backend.Decode[fields](raw)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(kinds, decoded.GroupVersionKind().GroupKind()) {
		return nil, backend.Refuse("the terraform handler cleans up after terraform-operator's objects, not %s (%s)", decoded, decoded.APIVersion)
	}
	s := &decoded.Fields.Spec
	s.Backend = cmp.Or(s.Backend, s.CustomBackend)
	s.Module = cmp.Or(s.Module, s.TfModule)
	s.Module.Inline = cmp.Or(s.Module.Inline, s.ModuleInline)
	s.Module.ConfigMap = cmp.Or(s.Module.Misspelt, s.Module.ConfigMap, s.ModuleConfigMap)
	s.Setup.ResourceDownloads = append(s.Setup.ResourceDownloads, s.ResourceDownloads...)
	s.TaskOptions = append(s.TaskOptions, taskOption{For: []string{"*"}, Env: s.Env})
	return &object{decoded}, nil
}

func (o *object) finalizer() string { return "finalizer." + o.GroupVersionKind().Group }

// listObjects reads every generation's objects in a namespace, or in all.
func listObjects(ctx context.Context, cluster related.Kubernetes, namespace string) ([]*object, error) {
	var objects []*object
	for _, kind := range kinds {
		listed, err := backend.List[struct{}](ctx, cluster, related.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace}, "")
		if err != nil {
			return nil, err
		}
		for _, each := range listed {
			// The operator could not have run one that does not decode.
			if decoded, malformed := decodeObject(each.Raw); malformed == nil {
				objects = append(objects, decoded)
			}
		}
	}
	return objects, nil
}

package policy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

// Kind is FinalizerPolicy, as deploy/crd.yaml defines it.
var Kind = kube.Kind{Group: "lastrites.dev", Version: "v1", Kind: "FinalizerPolicy", Resource: "finalizerpolicies"}

// manifest is a policy as it is written. A nil field was omitted.
type manifest struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata"`
	Spec       policySpec      `json:"spec"`
	Status     json.RawMessage `json:"status"`
}

type policySpec struct {
	Mode   *string    `json:"mode"`
	Budget budgetSpec `json:"budget"`
	Rules  []ruleSpec `json:"rules"`
}

type budgetSpec struct {
	Strips   *int          `json:"strips"`
	Cleanups *int          `json:"cleanups"`
	Per      *durationText `json:"per"`
}

type ruleSpec struct {
	Name           string           `json:"name"`
	Match          matchSpec        `json:"match"`
	Ignore         bool             `json:"ignore"`
	AllowProtected bool             `json:"allowProtected"`
	After          *durationText    `json:"after"`
	WhenCRDDeleted *string          `json:"whenCRDDeleted"`
	Approval       *string          `json:"approval"`
	Handler        *handlerSpec     `json:"handler"`
	Retry          retrySpec        `json:"retry"`
	OnDeadLetter   onDeadLetterSpec `json:"onDeadLetter"`
	Guard          guardSpec        `json:"guard"`
}

type matchSpec struct {
	APIGroups         []string              `json:"apiGroups"`
	Resources         []string              `json:"resources"`
	Namespaces        []string              `json:"namespaces"`
	Finalizers        []string              `json:"finalizers"`
	ObjectSelector    *metav1.LabelSelector `json:"objectSelector"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	When              *string               `json:"when"`
}

type handlerSpec struct {
	Name   string                     `json:"name"`
	Config map[string]json.RawMessage `json:"config"`
}

type retrySpec struct {
	Attempts *int          `json:"attempts"`
	Initial  *durationText `json:"initial"`
	Max      *durationText `json:"max"`
	Deadline *durationText `json:"deadline"`
}

type onDeadLetterSpec struct {
	Action  *string       `json:"action"`
	Reasons []Reason      `json:"reasons"`
	After   *durationText `json:"after"`
}

// durationText is such as "1h30m" or "7d".
type durationText string

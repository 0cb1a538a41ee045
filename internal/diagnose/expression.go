package diagnose

import (
	"encoding/json"
	"errors"
	"maps"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lastrites/lastrites/internal/kube"
)

// costLimit is the API server's own for one expression.
const costLimit = 1_000_000

var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Sets(), ext.Lists(), ext.TwoVarComprehensions())
})

type program = result[cel.Program]

// inputs are what an admission expression sees of one write. What only the API
// server has (the user, the authorizer, parameters) is left out, so that an
// expression that depends on it has no verdict.
type inputs struct {
	cluster *snapshot
	values  func() map[string]any
}

func (w *walk) inputsOf(r write) *inputs {
	return &inputs{w.snapshot, sync.OnceValue(func() map[string]any {
		kind := r.object.Kind
		groupKind := map[string]any{"group": kind.Group, "version": kind.Version, "kind": kind.Kind}
		resource := map[string]any{"group": kind.Group, "version": kind.Version, "resource": kind.Resource}
		values := map[string]any{"request": map[string]any{
			"operation": string(r.operation), "name": r.object.Name, "namespace": r.object.Namespace, "dryRun": false,
			"kind": groupKind, "requestKind": groupKind, "resource": resource, "requestResource": resource, "subResource": r.subresource,
		}}
		if namespace, _ := w.namespaceOf(r.object); namespace != nil {
			values["namespaceObject"], _ = w.fieldsOf(namespace)
		}
		old, err := w.fieldsOf(r.object)
		if err != nil {
			return values
		}
		values["oldObject"], values["object"] = old, types.NullValue
		if r.operation == admissionv1.Update {
			updated := runtime.DeepCopyJSON(old)
			if r.unfinalizes {
				unstructured.RemoveNestedField(updated, "metadata", "finalizers")
			}
			values["object"] = updated
		}
		return values
	})}
}

// fieldsOf gives a Secret its metadata alone.
func (w *walk) fieldsOf(object *kube.Object) (fields map[string]any, err error) {
	if object, err = w.withBody(w.ctx, object); errors.Is(err, errSecret) {
		secret := *object
		object = &secret
		secret.Body, err = json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": secret.ObjectMeta})
	}
	if err != nil {
		return nil, err
	}
	err = object.Decode(&fields)
	return fields, err
}

// with adds a policy's variables. Each may use those before it.
func (in *inputs) with(variables []admissionv1.Variable) *inputs {
	values, computed := maps.Clone(in.values()), map[string]any{}
	values["variables"] = computed
	extended := &inputs{in.cluster, func() map[string]any { return values }}
	for _, variable := range variables {
		if value, err := extended.evaluate(variable.Expression); err == nil {
			computed[variable.Name] = value
		}
	}
	return extended
}

func (in *inputs) holds(expression string) verdict {
	value, _ := in.evaluate(expression)
	if truth, isBool := value.(types.Bool); isBool {
		return verdictOf(bool(truth))
	}
	return maybe
}

func (in *inputs) evaluate(expression string) (ref.Val, error) {
	compiled := in.cluster.programs.get(expression, func() program {
		environment, err := celEnvironment()
		if err != nil {
			return program{err: err}
		}
		parsed, issues := environment.Parse(expression)
		if issues.Err() != nil {
			return program{err: issues.Err()}
		}
		return resultOf(environment.Program(parsed, cel.CostLimit(costLimit)))
	})
	if compiled.err != nil {
		return nil, compiled.err
	}
	value, _, err := compiled.value.Eval(in.values())
	return value, err
}

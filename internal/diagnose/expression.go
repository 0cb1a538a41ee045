package diagnose

import (
	"encoding/json"
	"errors"
	"maps"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
)

// inputs are what an admission expression sees of one write. What only the API
// server has (the user, the authorizer, parameters) is left out, so that an
// expression that depends on it has no verdict.
type inputs func() map[string]any

func (w *walk) inputsOf(write kube.Write) inputs {
	return sync.OnceValue(func() map[string]any {
		kind := write.Object.Kind
		groupKind := map[string]any{"group": kind.Group, "version": kind.Version, "kind": kind.Kind}
		resource := map[string]any{"group": kind.Group, "version": kind.Version, "resource": kind.Resource}
		values := map[string]any{"request": map[string]any{
			"operation": string(write.Operation), "name": write.Object.Name, "namespace": write.Object.Namespace, "dryRun": false,
			"kind": groupKind, "requestKind": groupKind, "resource": resource, "requestResource": resource, "subResource": write.Subresource,
		}}
		if namespace, _ := w.namespaceOf(write.Object); namespace != nil {
			values["namespaceObject"], _ = w.fieldsOf(namespace)
		}
		old, err := w.fieldsOf(write.Object)
		if err != nil {
			return values
		}
		values["oldObject"] = old
		values["object"] = types.NullValue
		if write.Operation == admissionv1.Update {
			updated := runtime.DeepCopyJSON(old)
			if write.Unfinalizes {
				unstructured.RemoveNestedField(updated, "metadata", "finalizers")
			}
			values["object"] = updated
		}
		return values
	})
}

// forExpression gives an object its body, and a Secret one that has its metadata alone.
func (w *walk) forExpression(object *kube.Object) (*kube.Object, error) {
	object, err := w.withBody(object)
	if !errors.Is(err, errSecret) {
		return object, err
	}
	secret := *object
	secret.Body, err = json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": secret.ObjectMeta})
	return &secret, err
}

func (w *walk) fieldsOf(object *kube.Object) (fields map[string]any, err error) {
	object, err = w.forExpression(object)
	if err != nil {
		return nil, err
	}
	err = object.Decode(&fields)
	return fields, err
}

// withVariables adds a policy's variables. Each may use those before it.
func (w *walk) withVariables(in inputs, variables []admissionv1.Variable) inputs {
	values := maps.Clone(in())
	computed := map[string]any{}
	values["variables"] = computed
	extended := func() map[string]any { return values }
	for _, variable := range variables {
		if value, err := w.evaluate(variable.Expression, extended); err == nil {
			computed[variable.Name] = value
		}
	}
	return extended
}

func (w *walk) holds(expression string, in inputs) verdict {
	value, _ := w.evaluate(expression, in)
	if truth, isBool := value.(types.Bool); isBool {
		return verdictOf(bool(truth))
	}
	return maybe
}

func (w *walk) evaluate(expression string, in inputs) (ref.Val, error) {
	program, err := w.programs.Get(expression, func() (*expr.Program, error) { return expr.Parse(expression) })
	if err != nil {
		return nil, err
	}
	return program.Eval(in())
}

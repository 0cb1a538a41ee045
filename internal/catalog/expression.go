package catalog

import (
	"fmt"

	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
)

// Expression is CEL over `object`, which has the finalizer, `namespaceObject` and `user`.
type Expression string

// programs holds each Expression once it is first wanted, so that a command pays only for those that it uses.
var programs memo.Map[Expression, *expr.Program]

func (e Expression) compile() (*expr.Program, error) {
	return programs.Get(e, func() (*expr.Program, error) { return expr.Compile(string(e), "object", "namespaceObject", "user") })
}

func (e Expression) validate() error {
	if e == "" {
		return nil
	}
	_, err := e.compile()
	return err
}

// scope gives objects, with their bodies, to the variables of an expression.
type scope map[string]*kube.Object

// scopeOf leaves out a namespace that is nil or has no body, so that an expression which needs it fails.
func scopeOf(object, namespace *kube.Object) scope {
	if object.Namespace == "" {
		namespace = &kube.Object{Body: []byte("{}")}
	}
	if namespace == nil || namespace.Body == nil {
		return scope{"object": object}
	}
	return scope{"object": object, "namespaceObject": namespace}
}

// evaluate gives unset for an expression that was left out.
func evaluate[T any](e Expression, unset T, objects scope) (result T, err error) {
	if e == "" {
		return unset, nil
	}
	program, err := e.compile()
	if err != nil {
		return result, err
	}
	variables := map[string]any{}
	for name, object := range objects {
		variables[name], err = object.RedactedFields()
		if err != nil {
			return result, err
		}
	}
	result, err = expr.As[T](program, variables)
	if err != nil {
		return result, fmt.Errorf("its fields do not fit the catalog's expression: %w", err)
	}
	return result, nil
}

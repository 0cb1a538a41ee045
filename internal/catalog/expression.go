package catalog

import (
	"fmt"
	"sync"

	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
)

// Expression is CEL over `object`, which has the finalizer, and `user`.
type Expression string

// programs holds each Expression once it is first wanted, so that a command pays only for those that it uses.
var programs sync.Map

func (e Expression) compile() (*expr.Program, error) {
	if program, compiled := programs.Load(e); compiled {
		return program.(*expr.Program), nil
	}
	program, err := expr.Compile(string(e), "object", "user")
	if err != nil {
		return nil, err
	}
	programs.Store(e, program)
	return program, nil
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

func evaluate[T any](e Expression, objects scope) (result T, err error) {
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

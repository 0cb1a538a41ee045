package catalog

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/lastrites/lastrites/internal/kube"
)

// costLimit is what the API server allows all the rules of one object.
const costLimit = 10_000_000

// Expression is CEL over `object`, which has the finalizer, and `user`.
type Expression string

var environment = sync.OnceValues(func() (*cel.Env, error) {
	fields := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(cel.Variable("object", fields), cel.Variable("user", fields), cel.OptionalTypes(), ext.Strings(), ext.Bindings())
})

// programs holds each Expression once it is first wanted, so that a command pays only for those that it uses.
var programs sync.Map

func (e Expression) compile() (cel.Program, error) {
	if program, compiled := programs.Load(e); compiled {
		return program.(cel.Program), nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(string(e))
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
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

// evaluate leaves CEL's own error out of its own, since that can quote a spec.
func evaluate[T any](e Expression, objects scope) (result T, err error) {
	program, err := e.compile()
	if err != nil {
		return result, err
	}
	variables := map[string]any{}
	for name, object := range objects {
		body, err := object.Redacted()
		if err != nil {
			return result, err
		}
		var fields map[string]any
		if err := kjson.Unmarshal(body, &fields); err != nil {
			return result, fmt.Errorf("decode %s: %w", object, err)
		}
		variables[name] = fields
	}
	value, _, err := program.Eval(variables)
	if err != nil {
		return result, errMisfit
	}
	native, err := value.ConvertToNative(reflect.TypeFor[T]())
	if err != nil {
		return result, errMisfit
	}
	return native.(T), nil
}

var errMisfit = errors.New("its fields do not fit the catalog's expression")

// Package expr compiles and evaluates CEL, for policies, the catalog and the
// diagnosis of admission policies. All share one language and one cost limit.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// costLimit is what the API server allows one expression.
const costLimit = 1_000_000

// language is built at the first expression, so that a command without one does not pay for it.
var language = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(), ext.Sets(), ext.Lists(), ext.Bindings(), ext.TwoVarComprehensions(),
	)
})

// Program is an expression that is ready to evaluate, from any goroutine.
type Program struct {
	ast     *cel.Ast
	program cel.Program
}

// Compile checks an expression whose variables are each an object's fields.
func Compile(text string, variables ...string) (*Program, error) {
	env, err := language()
	if err != nil {
		return nil, err
	}
	var declarations []cel.EnvOption
	for _, name := range variables {
		declarations = append(declarations, cel.Variable(name, cel.MapType(cel.StringType, cel.DynType)))
	}
	env, err = env.Extend(declarations...)
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(text)
	return newProgram(env, ast, issues)
}

// Parse is [Compile] for an expression that was written for the API server. A
// variable or function that we lack fails only if the evaluation reaches it.
func Parse(text string) (*Program, error) {
	env, err := language()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(text)
	return newProgram(env, ast, issues)
}

func newProgram(env *cel.Env, ast *cel.Ast, issues *cel.Issues) (*Program, error) {
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s (at %d:%d of the expression)", first.Message, first.Location.Line(), first.Location.Column()+1)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	if err != nil {
		return nil, err
	}
	return &Program{ast: ast, program: program}, nil
}

// Canonical is the expression without its comments and layout.
func (p *Program) Canonical() string {
	text, err := cel.AstToString(p.ast)
	if err != nil {
		return p.ast.Source().Content()
	}
	return text
}

// CheckCondition refuses a compiled expression that can give neither true nor false.
func (p *Program) CheckCondition() error {
	if gives := p.ast.OutputType(); !gives.IsAssignableType(cel.BoolType) {
		return fmt.Errorf("gives %s, not true or false", gives)
	}
	return nil
}

// Eval gives CEL's own value, which may be a variable of another expression.
// Its error quotes none of the variables' values, so it may be logged.
func (p *Program) Eval(variables map[string]any) (ref.Val, error) {
	value, _, err := p.program.Eval(variables)
	if err != nil {
		return nil, p.withoutValues(err)
	}
	return value, nil
}

// Holds evaluates a condition.
func (p *Program) Holds(variables map[string]any) (bool, error) {
	value, err := p.Eval(variables)
	if err != nil {
		return false, err
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, not true or false", value.Type().TypeName())
	}
	return holds, nil
}

// As evaluates an expression to a Go type. Null is an error, as is a value that does not fit.
func As[T any](p *Program, variables map[string]any) (T, error) {
	var zero T
	value, err := p.Eval(variables)
	if err != nil {
		return zero, err
	}
	native, err := value.ConvertToNative(reflect.TypeFor[T]())
	result, fits := native.(T)
	if err != nil || !fits {
		return zero, fmt.Errorf("it gave %s, which does not fit %T", value.Type().TypeName(), zero)
	}
	return result, nil
}

// harmless is the openings of CEL's errors that hold none of an object's values.
var harmless = regexp.MustCompile(`^(no such (key|overload)|index out of (bounds|range)|(division|modulus) by zero|` +
	`type conversion error|invalid RFC 3339 timestamp|error parsing regexp|operation cancelled: actual cost limit exceeded)`)

func (p *Program) withoutValues(err error) error {
	key, missing := strings.CutPrefix(err.Error(), "no such key: ")
	if missing && strings.Contains(p.ast.Source().Content(), key) {
		return err
	}
	return errors.New(cmp.Or(harmless.FindString(err.Error()), "a function was given a value that it cannot take"))
}

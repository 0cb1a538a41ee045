package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/lastrites/lastrites/internal/kube"
)

// costLimit is what the API server allows one validation rule.
const costLimit = 1_000_000

// celEnv is built at the first `when`, so that other processes do not pay for it.
var celEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("object", cel.MapType(cel.StringType, cel.DynType)),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
	)
})

// condition is a compiled `when`.
type condition struct {
	program cel.Program
	// canonical is the expression without its comments and layout.
	canonical string
}

func compileCondition(expression string) (*condition, error) {
	env, err := celEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s (at %d:%d of the expression)", first.Message, first.Location.Line(), first.Location.Column()+1)
	}
	if gives := ast.OutputType(); !gives.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("gives %s, not true or false", gives)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	if err != nil {
		return nil, err
	}
	canonical, err := cel.AstToString(ast)
	return &condition{program: program, canonical: canonical}, err
}

// conditionInput decodes an object once, and only if a condition asks for it.
type conditionInput struct {
	object *kube.Object
	fields map[string]any
}

func (in *conditionInput) decode() error {
	if in.fields != nil {
		return nil
	}
	if in.object.Body == nil {
		return errors.New("only the object's metadata was read")
	}
	body, err := in.object.Redacted()
	if err != nil {
		return err
	}
	return kjson.Unmarshal(body, &in.fields)
}

// harmless is the openings of CEL's errors that hold none of the object's values.
var harmless = regexp.MustCompile(`^(no such (key|overload)|index out of (bounds|range)|(division|modulus) by zero|type conversion error|` +
	`invalid RFC 3339 timestamp|error parsing regexp|operation cancelled: actual cost limit exceeded)`)

// explain leaves the object's values out of an error, which ends up in logs.
func (c *condition) explain(err error) error {
	if key, missing := strings.CutPrefix(err.Error(), "no such key: "); missing && strings.Contains(c.canonical, key) {
		return err
	}
	return errors.New(cmp.Or(harmless.FindString(err.Error()), "a function was given a value that it cannot take"))
}

func (c *condition) holds(in *conditionInput) (bool, error) {
	if err := in.decode(); err != nil {
		return false, err
	}
	result, _, err := c.program.Eval(map[string]any{"object": in.fields})
	if err != nil {
		return false, c.explain(err)
	}
	holds, ok := result.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, not true or false", result.Type().TypeName())
	}
	return holds, nil
}

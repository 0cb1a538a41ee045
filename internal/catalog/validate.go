package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lastrites/lastrites/internal/wildcard"
)

// kindPattern refuses a resource's name, which would silently match nothing.
var kindPattern = regexp.MustCompile(`^[A-Z*][A-Za-z0-9*]*(\.[a-z0-9*.-]+)?$`)

func (e Entry) validate() error {
	if len(e.Finalizers) == 0 {
		return errors.New("finalizers is required")
	}
	for _, name := range e.Finalizers {
		if strings.Trim(name, "*") == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return fmt.Errorf("%q is neither a finalizer nor a pattern such as example.com/*", name)
		}
	}
	if !slices.Contains([]Risk{"", None, Leaks, LosesData}, e.Risk) {
		return fmt.Errorf("risk is %q: use %s, %s or %s", e.Risk, None, Leaks, LosesData)
	}
	for _, kind := range e.Kinds {
		if !kindPattern.MatchString(kind) {
			return fmt.Errorf("kinds: %q is neither a Kind, such as Widget or Widget.example.com, nor a pattern for one", kind)
		}
	}
	if e.ProgressIn != nil {
		if err := e.ProgressIn.validate(); err != nil {
			return fmt.Errorf("progressIn: %w", err)
		}
	}
	return cmp.Or(
		wildcard.Check(e.Finalizers...),
		e.validateHandlers(),
		validateEach("nothingToClean", e.NothingToClean, Condition.validate),
		validateEach("pausedWhen", e.PausedWhen, Pause.validate),
		validateEach("controllers", e.Controllers, Controller.validate),
		validateEach("waitsFor", e.WaitsFor, Dependents.validate),
		validateEach("usedBy", e.UsedBy, Use.validate),
		validateEach("needs", e.Needs, Need.validate),
		validateEach("hooks", e.Hooks, Sign.validate),
		e.Manages.validate(),
	)
}

func (c Condition) validate() error {
	if c.When == "" || c.Reason == "" {
		return errors.New("when and reason are required")
	}
	return nil
}

func (p Pause) validate() error {
	if (p.Kind == "") != (p.Name == "") {
		return errors.New("kind and name go together")
	}
	return p.Condition.validate()
}

// compile checks an entry's expressions.
func (e Entry) compile() error {
	if err := e.LeftBehind.validate(); err != nil {
		return fmt.Errorf("leftBehind: %w", err)
	}
	if err := cmp.Or(e.ProgressIn, &Sign{}).compile(); err != nil {
		return fmt.Errorf("progressIn: %w", err)
	}
	if err := e.OptionalHandler.When.validate(); err != nil {
		return fmt.Errorf("optionalHandler: %w", err)
	}
	if err := e.Manages.compile(); err != nil {
		return fmt.Errorf("manages: %w", err)
	}
	return cmp.Or(
		validateEach("nothingToClean", e.NothingToClean, Condition.compile),
		validateEach("pausedWhen", e.PausedWhen, Pause.compile),
		validateEach("usedBy", e.UsedBy, Use.compile),
		validateEach("hooks", e.Hooks, Sign.compile),
	)
}

func (c Condition) compile() error {
	program, err := c.When.compile()
	if err != nil {
		return err
	}
	return program.CheckCondition()
}

func validateEach[T any](field string, items []T, validate func(T) error) error {
	for i, item := range items {
		if err := validate(item); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	return nil
}

package cli

import (
	"errors"
	"fmt"

	"github.com/kelseyhightower/envconfig"
)

// fromEnv fills settings from their variables. Call it after their flags are
// defined and before they are parsed: a flag then wins, and the help shows the
// real defaults and never a variable's password. Tags spell out the whole name,
// because with a prefix envconfig also reads the name without it.
func fromEnv(settings any) error {
	err := envconfig.Process("", settings)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		return fmt.Errorf("%s: %q is not a valid %s", bad.KeyName, bad.Value, bad.TypeName)
	}
	return err
}

package natsauth

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxUsersFile     = 1 << 20
	shortestPassword = 16
)

// users holds passwords by user name.
type users struct {
	Handlers    map[string]string `yaml:"handlers"`
	Subscribers map[string]string `yaml:"subscribers"`
}

func readUsers(path string) (users, error) {
	var read users
	file, err := os.Open(path)
	if err != nil {
		return read, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxUsersFile+1))
	if err != nil {
		return read, err
	}
	if len(text) > maxUsersFile {
		return read, errors.New("the file is over 1 MiB")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&read); err != nil && !errors.Is(err, io.EOF) {
		return read, malformed(err)
	}
	var more any
	if err := decoder.Decode(&more); !errors.Is(err, io.EOF) && (err != nil || more != nil) {
		return read, errors.New("the file must be one YAML document")
	}
	return read, read.check()
}

var lineNumber = regexp.MustCompile(`line \d+: `)

// malformed keeps only the place from the parser's error, which can quote a password.
func malformed(err error) error {
	return fmt.Errorf(`%swrite "handlers:" or "subscribers:", and under it one indented "NAME: PASSWORD" for each name`,
		lineNumber.FindString(err.Error()))
}

func (u users) check() error {
	if len(u.Handlers)+len(u.Subscribers) == 0 {
		return errors.New(`it names nobody under "handlers" or "subscribers"`)
	}
	owners := map[string]string{}
	for _, passwords := range []map[string]string{u.Handlers, u.Subscribers} {
		for _, name := range slices.Sorted(maps.Keys(passwords)) {
			password := passwords[name]
			switch {
			// A name becomes part of a subject, an account and a consumer.
			case len(validation.IsDNS1123Label(name)) > 0:
				return fmt.Errorf("%.70q cannot be a name: use up to 63 lower-case letters, digits and inner hyphens", name)
			case u.Handlers[name] != "" && u.Subscribers[name] != "":
				return fmt.Errorf("%q is both a handler and a subscriber: rename the subscriber", name)
			case len(password) < shortestPassword:
				return fmt.Errorf("the password of %q is under %d characters: make one with `openssl rand -hex 16`", name, shortestPassword)
			case owners[password] != "":
				return fmt.Errorf("%q and %q have the same password, so each could log in as the other", owners[password], name)
			}
			owners[password] = name
		}
	}
	return nil
}

package backend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/wildcard"
)

// SecretData is the part of a Secret that handlers read.
type SecretData struct {
	Data map[string][]byte `json:"data"`
}

// Secret reads credentials. A missing Secret is [MissingCredentials].
func Secret(ctx context.Context, cluster related.Kubernetes, namespace, name string) (map[string][]byte, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, NoCredentials("%q cannot name a Secret", namespace+"/"+name)
	}
	secret, err := Find[SecretData](ctx, cluster, related.Key{Version: "v1", Kind: "Secret", Namespace: namespace, Name: name})
	if secret == nil {
		return nil, cmp.Or(err, MissingCredentials("there is no Secret %s/%s; restore it", namespace, name))
	}
	return secret.Fields.Data, nil
}

// SecretKey names one value in a Secret.
type SecretKey struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// Read returns the value. A missing or empty one is [workers.CredentialsMissing].
func (s SecretKey) Read(ctx context.Context, cluster related.Kubernetes) ([]byte, error) {
	data, err := Secret(ctx, cluster, s.Namespace, s.Name)
	if err == nil && len(data[s.Key]) == 0 {
		return nil, MissingCredentials("there is no key %q in Secret %s/%s", s.Key, s.Namespace, s.Name)
	}
	return data[s.Key], err
}

// Credential is a value that a config keeps under NAMEFile or NAMESecret.
type Credential struct {
	Name   string
	File   string
	Secret *SecretKey
}

func (c Credential) String() string {
	if c.Secret != nil {
		return c.Name + "Secret " + c.Secret.Namespace + "/" + c.Secret.Name
	}
	return c.Name + "File " + c.File
}

// Check names the field at fault.
func (c Credential) Check() error {
	switch {
	case c.Secret == nil:
		return nil
	case c.File != "":
		return fmt.Errorf(`give field "%sFile" or "%[1]sSecret", not both`, c.Name)
	case c.Secret.Namespace == "" || c.Secret.Name == "" || c.Secret.Key == "":
		return fmt.Errorf(`field "%sSecret" needs namespace, name and key`, c.Name)
	}
	return nil
}

// Read gives the text as it is now. It is empty only if the config names none.
func (c Credential) Read(ctx context.Context, cluster related.Kubernetes) (string, error) {
	var stored []byte
	var err error
	switch {
	case c.Secret != nil:
		stored, err = c.Secret.Read(ctx, cluster)
		if err != nil {
			return "", err
		}
	case c.File != "":
		stored, err = os.ReadFile(c.File)
		if err != nil {
			return "", MissingCredentials("read %sFile: %w", c.Name, err)
		}
	default:
		return "", nil
	}
	text := string(Text(stored))
	if text == "" {
		return "", MissingCredentials("%s must hold a %s, and is empty", c, c.Name)
	}
	return text, nil
}

// Text is what another program wrote, decoded by its byte order mark and trimmed.
func Text(written []byte) []byte {
	// The decoders replace what is malformed, and do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), written)
	return bytes.TrimSpace(text)
}

// SecretName names a Secret.
type SecretName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (s SecretName) String() string { return "Secret " + s.Namespace + "/" + s.Name }

// Fallback lends an administrator's Secret to namespaces whose own credentials are missing.
type Fallback struct {
	// Namespaces are names or patterns such as "team-*".
	Namespaces []string   `json:"namespaces"`
	Secret     SecretName `json:"secret"`
}

// Check reports a fault as one of the named field.
func (f Fallback) Check(field string) error {
	if len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, "") || f.Secret.Namespace == "" || f.Secret.Name == "" {
		return fmt.Errorf("field %q needs namespaces, secret.namespace and secret.name", field)
	}
	if err := wildcard.Check(f.Namespaces...); err != nil {
		return fmt.Errorf(`field "%s.namespaces" has %w`, field, err)
	}
	return nil
}

func (f Fallback) covers(namespace string) bool { return wildcard.MatchAny(f.Namespaces, namespace) }

// FallbackFor is the first that covers a namespace, or nil. F embeds [Fallback].
func FallbackFor[F interface{ covers(string) bool }](fallbacks []F, namespace string) *F {
	for _, fallback := range fallbacks {
		if fallback.covers(namespace) {
			return &fallback
		}
	}
	return nil
}

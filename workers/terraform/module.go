package terraform

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/wildcard"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// The module sources that are not repositories.
const (
	inlineSource    = "inline"
	configMapSource = "configMap"
)

const (
	originPattern = `(https?://[A-Za-z0-9.-]+(?::\d+)?)`
	// No segment starts with a dot, so none climbs out of what a rule allows.
	pathPattern = `(?:/[\w~][\w~.-]*)`
)

var (
	gitSource = regexp.MustCompile(`^(?:git::)?` + originPattern + `(` + pathPattern + `+)(?:/(` +
		pathPattern + `+))?/?(?:\?ref=(\w[\w./-]*))?$`)
	sourcePattern = regexp.MustCompile(`^` + originPattern + pathPattern + `*(?:/\*|` + pathPattern + `)$`)
)

func validSourcePattern(pattern string) bool {
	return pattern == inlineSource || pattern == configMapSource || sourcePattern.MatchString(pattern)
}

func (c *cleanup) permitSource(source string) error {
	for _, pattern := range c.config.Destroy.ModuleSources {
		if wildcard.Match(pattern, source) || strings.TrimSuffix(pattern, ".git") == strings.TrimSuffix(source, ".git") {
			return nil
		}
	}
	return backend.Refuse("the module source of %s, %.200s, is not under destroy.moduleSources in the rule's handler.config; "+
		"allow it and replay, or %s", c.object, source, byHand)
}

// loadModule follows the operator's order of precedence. There has to be a
// module: without one, destroy skips the resources' own provisioners.
func (c *cleanup) loadModule(ctx context.Context, r *run) error {
	switch m := c.object.Fields.Spec.Module; {
	case m.Inline != "":
		r.files["inline-module.tf"] = m.Inline
		return c.permitSource(inlineSource)
	case m.ConfigMap != nil:
		return c.loadConfigMap(ctx, r, *m.ConfigMap)
	case m.Source != "":
		return c.loadRepository(ctx, r, m.Source)
	}
	return backend.Refuse("%s names no module; %s", c.object, byHand)
}

func (c *cleanup) loadConfigMap(ctx context.Context, r *run, selector corev1.ConfigMapKeySelector) error {
	if err := c.permitSource(configMapSource); err != nil {
		return err
	}
	files, err := c.configMap(ctx, selector.Name, selector.Key, false)
	if err != nil {
		return err
	}
	if selector.Key != "" {
		files = map[string]string{selector.Key + ".tf": files[selector.Key]}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(files)), isConfiguration) {
		return backend.Refuse("ConfigMap %s/%s holds no .tf file; restore the module and replay", c.object.Namespace, selector.Name)
	}
	maps.Copy(r.files, files)
	return nil
}

func isConfiguration(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu")
}

func (c *cleanup) loadRepository(ctx context.Context, r *run, source string) error {
	if strings.HasPrefix(source, "github.com/") {
		source = "https://" + source
	}
	parts := gitSource.FindStringSubmatch(source)
	if parts == nil {
		// The source is not quoted, since it may hold a password.
		return backend.Refuse("the module source of %s is not of the form https://HOST/REPOSITORY[//DIRECTORY][?ref=REF]; %s", c.object, byHand)
	}
	origin, directory := parts[1], parts[3]
	repository := origin + parts[2]
	if err := c.permitSource(repository); err != nil {
		return err
	}
	if !c.where.onlyBackend {
		return backend.Refuse("spec.backend of %s holds more than a backend, which could rewrite the module that the rule allows; %s",
			c.object, byHand)
	}
	if directory != "" {
		directory = "/" + directory
	}
	r.source = "git::" + repository + directory + "?ref=" + cmp.Or(parts[4], "master")
	return c.loadGitToken(ctx, r, origin)
}

// loadGitToken has git send the object's token to one server, and to no other.
func (c *cleanup) loadGitToken(ctx context.Context, r *run, origin string) error {
	r.values["GIT_TERMINAL_PROMPT"] = "0"
	for _, method := range c.object.Fields.Spec.SCMAuthMethods {
		ref := method.Git.HTTPS.Token
		if ref.Name == "" || !strings.HasSuffix(origin, "//"+method.Host) {
			continue
		}
		if cmp.Or(ref.Namespace, c.object.Namespace) != c.object.Namespace {
			return backend.Refuse("%s keeps its git token in namespace %.100q, and only its own is read; %s", c.object, ref.Namespace, byHand)
		}
		stored, err := backend.SecretKey{Namespace: c.object.Namespace, Name: ref.Name, Key: cmp.Or(ref.Key, "token")}.Read(ctx, c.cluster)
		if err != nil {
			return err
		}
		// The operator gives the token as both user and password.
		token := strings.TrimSpace(string(stored))
		login := base64.StdEncoding.EncodeToString([]byte(token + ":" + token))
		r.secrets = append(r.secrets, token, login)
		r.values["GIT_CONFIG_COUNT"] = "1"
		r.values["GIT_CONFIG_KEY_0"] = "http." + origin + "/.extraHeader"
		r.values["GIT_CONFIG_VALUE_0"] = "Authorization: Basic " + login
		break
	}
	return nil
}

package terraform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

var (
	applyTasks   = []string{"init", "plan", "apply"}
	destroyTasks = []string{"init-delete", "plan-delete", "apply-delete"}

	// reference is $(NAME), or the $$ that escapes one, as the kubelet reads them.
	reference    = regexp.MustCompile(`\$\$|\$\([^)]+\)`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// steering variables choose what code is loaded, or where files go.
	steering = regexp.MustCompile(`^(PATH|HOME|TMPDIR|ENV|IFS|CDPATH|SHELLOPTS|PS4|(BASH|LD|DYLD|GIT|SSH|XDG|TF|TOFU|TERRAFORM)_.*)$`)
	// terraformInput are those among them that only carry values.
	terraformInput = regexp.MustCompile(`^TF_(WORKSPACE$|ENCRYPTION$|VAR_|TOKEN_|HTTP_|CLOUD_)`)
)

const (
	workspaceVariable = "TF_WORKSPACE"
	// maxEnvironmentBytes stops references and prefixes from copying a value again and again.
	maxEnvironmentBytes = 1 << 20
)

// environment is a destroy's variables.
type environment struct {
	values map[string]string
	// secrets are the values that no message may show.
	secrets []string
	// lender is nil unless the values hold a login of the rule's.
	lender *fallback
}

// literalEnv is a variable of the object's runs that its spec spells out.
func (o *object) literalEnv(name string) (value string) {
	for _, option := range o.Fields.Spec.TaskOptions {
		for _, variable := range option.Env {
			if variable.Name == name && option.isFor(applyTasks...) {
				value = variable.Value
			}
		}
	}
	return value
}

// loader builds the environment that the operator's Pods would have, from the
// object's own namespace alone.
type loader struct {
	*cleanup
	*environment
	// missing is the first credential that could not be had.
	missing error
	// read has each of the object's Secrets once, however often it is named.
	read map[string]map[string]string
	// size is that of the values and their names.
	size int
}

func (c *cleanup) loadEnvironment(ctx context.Context, into *environment) error {
	into.values = map[string]string{}
	l := &loader{cleanup: c, environment: into, read: map[string]map[string]string{}}
	sources, variables := l.declared()
	for _, source := range sources {
		if err := l.addAll(ctx, source); err != nil {
			return err
		}
	}
	for _, variable := range variables {
		if err := l.add(ctx, variable); err != nil {
			return err
		}
	}
	if err := l.fallBack(ctx); err != nil {
		return err
	}
	return l.vet()
}

func (l *loader) declared() (sources []corev1.EnvFromSource, variables []corev1.EnvVar) {
	for _, option := range l.object.Fields.Spec.TaskOptions {
		if option.isFor(destroyTasks...) {
			sources = append(sources, option.EnvFrom...)
			variables = append(variables, option.Env...)
		}
	}
	for _, credential := range l.object.Fields.Spec.Credentials {
		if credential.Secret.Name != "" {
			sources = append(sources, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: credential.Secret}})
		}
		if credential.AWS.IRSA+credential.AWS.KIAM != "" || len(credential.ServiceAccountAnnotations) > 0 {
			l.missing = l.errServiceAccount()
		}
	}
	return sources, variables
}

func (l *loader) errServiceAccount() error {
	return backend.NoCredentials("%s logs in as its Pods' ServiceAccount, which a destroy cannot; "+
		"bind destroy.fallbackCredentials to its namespace, or %s", l.object, byHand)
}

func (l *loader) set(name, value string) error {
	if old, replaced := l.values[name]; replaced {
		l.size -= len(name) + len(old)
	}
	l.size += len(name) + len(value)
	l.values[name] = value
	return l.checkSize(l.size)
}

func (l *loader) checkSize(size int) error {
	if size > maxEnvironmentBytes {
		return backend.Refuse("the environment of %s is over %d MiB", l.object, maxEnvironmentBytes>>20)
	}
	return nil
}

func (l *loader) addAll(ctx context.Context, source corev1.EnvFromSource) (err error) {
	var data map[string]string
	switch {
	case source.SecretRef != nil:
		data, err = l.secret(ctx, source.SecretRef.Name, "", source.SecretRef.Optional)
	case source.ConfigMapRef != nil:
		data, err = l.configMap(ctx, source.ConfigMapRef.Name, "", ptr.Deref(source.ConfigMapRef.Optional, false))
	}
	for key, value := range data {
		if err := l.set(source.Prefix+key, value); err != nil {
			return err
		}
	}
	return err
}

func (l *loader) add(ctx context.Context, variable corev1.EnvVar) (err error) {
	var (
		data map[string]string
		key  string
	)
	switch from := variable.ValueFrom; {
	case from == nil:
		return l.expand(variable)
	case from.SecretKeyRef != nil:
		key = from.SecretKeyRef.Key
		data, err = l.secret(ctx, from.SecretKeyRef.Name, key, from.SecretKeyRef.Optional)
	case from.ConfigMapKeyRef != nil:
		key = from.ConfigMapKeyRef.Key
		data, err = l.configMap(ctx, from.ConfigMapKeyRef.Name, key, ptr.Deref(from.ConfigMapKeyRef.Optional, false))
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
		return l.set(variable.Name, l.object.Namespace)
	default:
		return backend.Refuse("variable %.100q of %s comes from a field of the operator's Pod; %s", variable.Name, l.object, byHand)
	}
	if value, found := data[key]; found {
		return l.set(variable.Name, value)
	}
	return err
}

func (l *loader) expand(variable corev1.EnvVar) error {
	size := l.size
	expanded := reference.ReplaceAllStringFunc(variable.Value, func(match string) string {
		if match == "$$" {
			return "$"
		}
		value, defined := l.values[match[2:len(match)-1]]
		size += len(value)
		if !defined || size > maxEnvironmentBytes {
			return match
		}
		return value
	})
	if err := l.checkSize(size); err != nil {
		return err
	}
	return l.set(variable.Name, expanded)
}

// secret notes a missing Secret or key instead of failing, for the fallback.
func (l *loader) secret(ctx context.Context, name, key string, optional *bool) (map[string]string, error) {
	data, err := l.ownSecret(ctx, name)
	if _, found := data[key]; err == nil && key != "" && !found {
		err = backend.MissingCredentials("there is no key %.100q in Secret %s/%s", key, l.object.Namespace, name)
	}
	if !backend.LacksCredentials(err) {
		return data, err
	}
	if !ptr.Deref(optional, false) {
		l.missing = cmp.Or(l.missing, err)
	}
	return nil, nil
}

func (l *loader) ownSecret(ctx context.Context, name string) (map[string]string, error) {
	if data, known := l.read[name]; known {
		return data, nil
	}
	data, err := l.readSecret(ctx, l.object.Namespace, name)
	if err == nil {
		l.read[name] = data
	}
	return data, err
}

func (l *loader) readSecret(ctx context.Context, namespace, name string) (map[string]string, error) {
	stored, err := backend.Secret(ctx, l.cluster, namespace, name)
	data := map[string]string{}
	for key, value := range stored {
		data[key] = string(value)
		l.secrets = append(l.secrets, data[key])
	}
	return data, err
}

// configMap reads one in the object's namespace. It must have the key, if one is given.
func (c *cleanup) configMap(ctx context.Context, name, key string, optional bool) (map[string]string, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, backend.Refuse("%.100q cannot name a ConfigMap", name)
	}
	found, err := backend.Find[corev1.ConfigMap](ctx, c.cluster, related.Key{Kind: "ConfigMap", Namespace: c.object.Namespace, Name: name})
	switch {
	case err != nil, found == nil && optional:
		return nil, err
	case found == nil:
		return nil, fmt.Errorf("there is no ConfigMap %s/%s; restore it", c.object.Namespace, name)
	}
	if _, has := found.Fields.Data[key]; key != "" && !has && !optional {
		return nil, fmt.Errorf("there is no key %.100q in %s; restore it", key, found)
	}
	return found.Fields.Data, nil
}

func (l *loader) fallBack(ctx context.Context) error {
	lender := backend.FallbackFor(l.config.Destroy.FallbackCredentials, l.object.Namespace)
	// An account of its own may carry its login, or only rights in this cluster.
	// Where nothing is lent, its Secrets are tried.
	if l.object.Fields.Spec.ServiceAccount != "" && (lender != nil || len(l.read) == 0) {
		l.missing = cmp.Or(l.missing, l.errServiceAccount())
	}
	if l.missing == nil || lender == nil {
		return l.missing
	}
	if err := l.vet(); err != nil {
		return err
	}
	maps.DeleteFunc(l.values, func(name, _ string) bool { return !lender.passes(name) })
	data, err := l.readSecret(ctx, lender.Secret.Namespace, lender.Secret.Name)
	maps.Copy(l.values, data)
	l.lender = lender
	return err
}

// vet drops what would steer the run, and refuses if that changes its input.
func (l *loader) vet() error {
	for name := range l.values {
		// A shell may not pass on a name such as TF_VAR_my-region.
		portable := variableName.MatchString(name)
		if strings.HasPrefix(name, "TF_CLI_ARGS") || (strings.HasPrefix(name, variablePrefix) && !portable) {
			return backend.Refuse("%s sets %.100q, which cannot be passed on; %s", l.object, name, byHand)
		}
		if !portable || (steering.MatchString(name) && !terraformInput.MatchString(name)) {
			delete(l.values, name)
		}
	}
	return nil
}

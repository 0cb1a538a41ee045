package terraform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/workers"
)

const (
	// maxBackendBytes also bounds the parser's recursion.
	maxBackendBytes  = 16 << 10
	defaultWorkspace = "default"
)

var (
	// inClusterSettings leave a kubernetes backend in the cluster that runs it.
	inClusterSettings = sets.New("secret_suffix", "namespace", "labels", "in_cluster_config", "load_config_file")
	// addressSettings tell one remote state from another, and hold no credential.
	addressSettings = []string{"organization", "storage_account_name", "container_name", "bucket", "schema_name", "prefix", "path", "key"}
)

// location is where an object keeps its state.
type location struct {
	backend, workspace string
	// namespace and suffix are set for a state in this cluster.
	namespace, suffix string
	// remote is set for a state that only a destroy can read.
	remote  bool
	address string
	// settings are a remote backend's, with those of a block as BLOCK.NAME. One
	// that is no literal is empty. They may hold credentials.
	settings map[string]string
	// unusable says why it is neither of those.
	unusable error
	// onlyBackend is false if spec.backend holds more than a backend. The
	// operator makes it an override file, which can rewrite the module.
	onlyBackend bool
}

func locate(o *object) location {
	where := location{workspace: cmp.Or(o.literalEnv(workspaceVariable), defaultWorkspace)}
	block, err := where.parse(o.Fields.Spec.Backend)
	switch {
	case err != nil:
		where.unusable = err
	case where.backend == "local":
		where.unusable = errors.New("its state is a file on its own volume, which goes when the finalizer does")
	case where.backend == "kubernetes":
		where.unusable = where.inCluster(block, cmp.Or(o.literalEnv("KUBE_NAMESPACE"), "default"))
	default:
		where.remote = true
		where.settings = flatten(block)
		for _, name := range addressSettings {
			if value := where.settings[name]; value != "" {
				where.address += fmt.Sprintf(" %s=%.200s", name, value)
			}
		}
	}
	return where
}

// parse returns the settings of the backend. Its errors quote nothing of them.
func (l *location) parse(text string) (*hclsyntax.Body, error) {
	if len(text) > maxBackendBytes {
		return nil, fmt.Errorf("spec.backend is over %d KiB", maxBackendBytes>>10)
	}
	file, problems := hclsyntax.ParseConfig([]byte(text), "spec.backend", hcl.InitialPos)
	if problems.HasErrors() {
		return nil, fmt.Errorf("spec.backend is not valid HCL: %s at %s", problems[0].Summary, problems[0].Subject)
	}
	var found []*hclsyntax.Block
	l.onlyBackend = true
	for _, outer := range file.Body.(*hclsyntax.Body).Blocks {
		if outer.Type != "terraform" {
			l.onlyBackend = false
			continue
		}
		for _, inner := range outer.Body.Blocks {
			if inner.Type == "cloud" || (inner.Type == "backend" && len(inner.Labels) == 1) {
				found = append(found, inner)
			} else {
				l.onlyBackend = false
			}
		}
	}
	if len(found) != 1 {
		return nil, errors.New("spec.backend does not name exactly one backend")
	}
	l.backend = fmt.Sprintf("%.40s", append(found[0].Labels, found[0].Type)[0])
	return found[0].Body, nil
}

func (l *location) inCluster(settings *hclsyntax.Body, defaultNamespace string) error {
	if len(settings.Blocks) > 0 || !inClusterSettings.IsSuperset(sets.KeySet(settings.Attributes)) {
		return errors.New("its kubernetes backend has connection settings, so the state may be in another cluster")
	}
	suffix := literal(settings, "secret_suffix")
	namespace := literal(settings, "namespace")
	if settings.Attributes["namespace"] == nil {
		namespace = defaultNamespace
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsValidLabelValue(suffix)) > 0 ||
		len(validation.IsDNS1123Subdomain(secretName(l.workspace, suffix))) > 0 {
		return errors.New("the namespace, secret_suffix and workspace of its kubernetes backend do not spell out the name of a Secret")
	}
	l.namespace, l.suffix = namespace, suffix
	return nil
}

// literal is a setting that is a plain string, number or bool. Nothing else is
// evaluated, since an expression can take any amount of time.
func literal(settings *hclsyntax.Body, name string) string {
	setting := settings.Attributes[name]
	if setting == nil {
		return ""
	}
	switch expression := setting.Expr.(type) {
	case *hclsyntax.TemplateExpr:
		if !expression.IsStringLiteral() {
			return ""
		}
		if value, problems := expression.Value(nil); !problems.HasErrors() {
			return value.AsString()
		}
	case *hclsyntax.LiteralValueExpr:
		switch expression.Val.Type() {
		case cty.Bool:
			return strconv.FormatBool(expression.Val.True())
		case cty.Number:
			number, _ := expression.Val.AsBigFloat().Float64()
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	return ""
}

func flatten(body *hclsyntax.Body) map[string]string {
	settings := map[string]string{}
	for name := range body.Attributes {
		settings[name] = literal(body, name)
	}
	for _, block := range body.Blocks {
		for name := range block.Body.Attributes {
			key := block.Type + "." + name
			_, repeated := settings[key]
			settings[key] = literal(block.Body, name)
			if repeated {
				settings[key] = ""
			}
		}
		if len(block.Body.Blocks) > 0 {
			settings[block.Type] = ""
		}
	}
	return settings
}

// storedWorkspace is the workspace as the backend knows it. HCP Terraform's
// backends name it in their own settings.
func (l location) storedWorkspace() string {
	return cmp.Or(l.settings["workspaces.name"], l.settings["workspaces.prefix"]+l.workspace)
}

// identity is the same for two spellings of one state.
func (l location) identity() string {
	if l.backend == "remote" {
		l.backend = "cloud"
	}
	return l.String()
}

// server tells apart the states that have no address. It may hold a password.
func (l location) server() string { return cmp.Or(l.settings["address"], l.settings["conn_str"]) }

// readableBy says why the state may not be read for this object, or is nil.
func (l location) readableBy(o *object, settings config) error {
	switch {
	case l.unusable != nil:
		return l.unusable
	case l.remote:
		return fmt.Errorf("%s can be read only by running %s, which takes destroy in the rule's handler.config", l, defaultProgram)
	case l.namespace != o.Namespace && !slices.Contains(settings.StateNamespaces, l.namespace):
		return fmt.Errorf("its state is in namespace %s, which is not under stateNamespaces in the rule's handler.config", l.namespace)
	}
	return nil
}

func secretName(workspace, suffix string) string { return "tfstate-" + workspace + "-" + suffix }

func (l location) secret() string { return secretName(l.workspace, l.suffix) }

func (l location) String() string {
	switch {
	case l.namespace != "":
		return "state Secret " + l.namespace + "/" + l.secret()
	case l.storedWorkspace() != defaultWorkspace:
		return fmt.Sprintf("%s state%s workspace=%.100s", cmp.Or(l.backend, "unknown"), l.address, l.storedWorkspace())
	}
	return cmp.Or(l.backend, "unknown") + " state" + l.address
}

// resource stands for whatever the state may hold.
func (l location) resource() workers.Resource {
	return workers.Resource{Type: "terraform/state", ID: strings.TrimPrefix(l.String(), "state ")}
}

package terraform

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const (
	variablePrefix = "TF_VAR_"
	// variablesFileName sorts first, so the module's own .auto.tfvars override it.
	variablesFileName = "!environment.auto.tfvars"
)

// variablesFile gives the effect of TF_VAR_ variables, which terraform-exec
// does not pass on. As flags they would show in the process list, override the
// module's own files, and fail when it does not declare them.
func variablesFile(module fs.FS, env map[string]string) ([]byte, error) {
	names, err := configurationFiles(module)
	if err != nil {
		return nil, err
	}
	structured := map[string]bool{}
	for _, name := range names {
		declared, _, _ := parseFile(module, name).PartialContent(&hcl.BodySchema{
			Blocks: []hcl.BlockHeaderSchema{{Type: "variable", LabelNames: []string{"name"}}},
		})
		for _, block := range declared.Blocks {
			structured[block.Labels[0]] = structured[block.Labels[0]] || hasStructuredType(block)
		}
	}
	for _, name := range []string{"terraform.tfvars", "terraform.tfvars.json"} {
		overriding, _ := parseFile(module, name).JustAttributes()
		for variable := range overriding {
			delete(structured, variable)
		}
	}

	var file bytes.Buffer
	for variable, isExpression := range structured {
		value, set := env[variablePrefix+variable]
		if !set {
			continue
		}
		if !isExpression {
			value = string(hclwrite.TokensForValue(cty.StringVal(value)).Bytes())
		}
		fmt.Fprintf(&file, "%s = (\n%s\n)\n", variable, value)
	}
	return file.Bytes(), nil
}

// hasStructuredType reports whether Terraform reads the variable's text as HCL.
func hasStructuredType(variable *hcl.Block) bool {
	content, _, _ := variable.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "type"}}})
	declared := content.Attributes["type"]
	return declared != nil && !slices.Contains([]string{"string", "number", "bool"}, hcl.ExprAsKeyword(declared.Expr))
}

func configurationFiles(module fs.FS) ([]string, error) {
	names, err := fs.Glob(module, "*")
	return slices.DeleteFunc(names, func(name string) bool { return !isConfiguration(name) }), err
}

// parseFile is empty for a file that is missing or malformed: init reports those better.
func parseFile(module fs.FS, name string) hcl.Body {
	text, err := fs.ReadFile(module, name)
	parse := hclparse.NewParser().ParseHCL
	if strings.HasSuffix(name, ".json") {
		parse = hclparse.NewParser().ParseJSON
	}
	if file, problems := parse(text, name); err == nil && !problems.HasErrors() {
		return file.Body
	}
	return hcl.EmptyBody()
}

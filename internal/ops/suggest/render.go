package suggest

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/mitchellh/go-wordwrap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/safetext"
)

const (
	commentWidth = 100
	maxRuleName  = 60
)

//go:embed policy.yaml.tmpl
var layout string

// Whatever comes from the cluster goes through comment or list.
var page = template.Must(template.New(Name).Funcs(template.FuncMap{"comment": comment, "list": list}).Parse(layout))

// section is one rule, or the remark in its place.
type section struct {
	use
	Name, Heading string
	Resources     string
}

func render(namespace string, tallies []*tally) ([]byte, error) {
	document := struct {
		Name, Namespace string
		Rules, Others   []section
	}{Name: Name, Namespace: namespace}
	taken := sets.New[string]()
	for _, t := range tallies {
		s := section{use: t.use, Heading: t.heading(), Resources: list(sets.List(t.resources)...)}
		// A rule with no handler only marks the place for one, which what is not stuck can do without.
		acts := t.Handler != "" || t.StripIf != ""
		if t.barred || (!acts && t.stuck == 0) {
			document.Others = append(document.Others, s)
			continue
		}
		s.Name = ruleName(t.Finalizer, taken)
		taken.Insert(s.Name)
		document.Rules = append(document.Rules, s)
	}
	var text bytes.Buffer
	err := page.Execute(&text, document)
	return text.Bytes(), err
}

func (t *tally) heading() string {
	return fmt.Sprintf("%s on %s: %s, %d being deleted.", t.Finalizer, t.subject(), safetext.Count(t.objects, "object"), t.stuck)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func ruleName(finalizer string, taken sets.Set[string]) string {
	base := notInName.ReplaceAllString(strings.ToLower(finalizer), "-")
	base = base[:min(len(base), maxRuleName)]
	name := base
	for n := 2; taken.Has(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// comment spells out line breaks, so that no text can end it.
func comment(indent int, text string) string {
	prefix := strings.Repeat(" ", indent) + "# "
	return prefix + strings.ReplaceAll(wordwrap.WrapString(safetext.Line(text), commentWidth), "\n", "\n"+prefix)
}

// list quotes each name, since YAML would read one such as "on" or "1e3" as something else.
func list(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

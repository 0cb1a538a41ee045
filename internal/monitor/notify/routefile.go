package notify

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// routeSpec is a route as it is written.
type routeSpec struct {
	Name              string               `json:"name"`
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`
	destinations
	// URLsFrom is a directory, such as a mounted Secret, with a file of further URLs for any kind of sink.
	URLsFrom string `json:"urlsFrom"`
}

// readRoutes has no sinks for an empty path.
func readRoutes(path string, allowPlaintext bool) (sinks []Sink, _ error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	specs, err := decodeRoutes(text)
	if err != nil {
		return nil, withoutURLs(err)
	}
	if len(specs) == 0 {
		return nil, errors.New(`it has nothing under "routes"`)
	}
	named := sets.New[string]()
	for i, spec := range specs {
		if len(validation.IsDNS1123Label(spec.Name)) > 0 || named.Has(spec.Name) {
			return nil, fmt.Errorf(`routes[%d] needs a name of its own: 1 to 63 lower-case letters, digits or inner "-"`, i)
		}
		named.Insert(spec.Name)
		own, err := spec.compile(allowPlaintext)
		if err != nil {
			return nil, fmt.Errorf("route %q: %w", spec.Name, err)
		}
		sinks = append(sinks, own...)
	}
	return sinks, nil
}

func decodeRoutes(text []byte) (specs []routeSpec, _ error) {
	documents := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return specs, nil
		}
		if err != nil {
			return nil, err
		}
		body, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			return nil, err
		}
		var file struct {
			Routes []routeSpec `json:"routes"`
		}
		unknown, err := kjson.UnmarshalStrict(body, &file)
		if err := cmp.Or(err, errors.Join(unknown...)); err != nil {
			return nil, err
		}
		specs = append(specs, file.Routes...)
	}
}

var quotedURL = regexp.MustCompile(`(?i)https?:/+[^\s"]+`)

// withoutURLs is for a parser's error, which can quote a URL that stands in the wrong place.
func withoutURLs(err error) error {
	return errors.New(quotedURL.ReplaceAllString(err.Error(), "(a URL)"))
}

func (s routeSpec) compile(allowPlaintext bool) ([]Sink, error) {
	selector, err := metav1.LabelSelectorAsSelector(&s.NamespaceSelector)
	if err != nil {
		return nil, fmt.Errorf("namespaceSelector: %w", withoutURLs(err))
	}
	if selector.Empty() {
		return nil, errors.New("namespaceSelector is missing or empty, which would tell it of every team's objects")
	}
	if s.URLsFrom != "" {
		if err := s.addFrom(s.URLsFrom); err != nil {
			return nil, fmt.Errorf("urlsFrom: %w", withoutURLs(err))
		}
	}
	sinks, err := s.sinks(route{s.Name, selector}, allowPlaintext)
	if err == nil && len(sinks) == 0 {
		err = errors.New("it has no URL: give slack, alertmanager or cloudEvents, here or as files in urlsFrom")
	}
	return sinks, err
}

func (d *destinations) addFrom(directory string) error {
	if _, err := os.Stat(directory); err != nil {
		return err
	}
	for name, urls := range map[string]*[]string{"slack": &d.Slack, "alertmanager": &d.Alertmanager, "cloudEvents": &d.CloudEvents} {
		text, err := os.ReadFile(filepath.Join(directory, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		*urls = append(*urls, strings.FieldsFunc(string(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
	}
	return nil
}

package catalog

import (
	"bytes"
	_ "embed"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/wildcard"
)

//go:embed furniture.yaml
var furnitureData []byte

// furnishing recognises what one controller puts in every new namespace.
type furnishing struct {
	By         string `yaml:"by"`
	Resource   string `yaml:"resource"`
	Name       string `yaml:"name"`
	Label      string `yaml:"label"`
	Annotation string `yaml:"annotation"`
	// Value is the label's or the annotation's. Empty stands for any.
	Value string `yaml:"value"`
}

var furniture = sync.OnceValue(func() (all []furnishing) {
	decoder := yaml.NewDecoder(bytes.NewReader(furnitureData))
	decoder.KnownFields(true)
	if err := decoder.Decode(&all); err != nil {
		panic("the built-in furniture: " + err.Error())
	}
	return all
})

// IsFurniture reports whether an object is one that a controller puts in every
// new namespace. The resource is written as kubectl takes it.
func IsFurniture(resource string, object *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(furniture(), func(f furnishing) bool {
		switch {
		case f.Label != "":
			return f.isIn(object.Labels, f.Label)
		case f.Annotation != "":
			return f.isIn(object.Annotations, f.Annotation)
		}
		return f.Resource == resource && wildcard.Match(f.Name, object.Name)
	})
}

func (f furnishing) isIn(marks map[string]string, key string) bool {
	value, present := marks[key]
	return present && (f.Value == "" || f.Value == value)
}

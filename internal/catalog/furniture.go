package catalog

import (
	_ "embed"
	"path"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

//go:embed furniture.yaml
var furnitureData []byte

// furnishing recognises what one controller puts in every new namespace.
type furnishing struct {
	By         string `json:"by"`
	Resource   string `json:"resource"`
	Name       string `json:"name"`
	Label      string `json:"label"`
	Annotation string `json:"annotation"`
	// Value is the label's or the annotation's. Empty stands for any.
	Value string `json:"value"`
}

var furniture = sync.OnceValue(func() (all []furnishing) {
	if err := yaml.UnmarshalStrict(furnitureData, &all); err != nil {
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
		named, _ := path.Match(f.Name, object.Name)
		return named && f.Resource == resource
	})
}

func (f furnishing) isIn(marks map[string]string, key string) bool {
	value, present := marks[key]
	return present && (f.Value == "" || f.Value == value)
}

// Package helmrelease reads what Helm stores of a release: which objects an
// uninstall deletes, and which hooks it runs. A release holds credentials, so
// none of its values is kept, and no error quotes it.
package helmrelease

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// MaxSize bounds a release once it is decompressed. Its Secret holds at most 1 MiB.
const MaxSize = 64 << 20

// resourcePolicy spares an object, whatever its value. Helm reads it from the manifest, not from the live object.
const resourcePolicy = "helm.sh/resource-policy"

// Release is one revision of a release.
type Release struct {
	Name, Namespace string
	// Uninstalled means that only its history is left.
	Uninstalled bool
	// Objects are those of its manifest, which has neither hooks nor the chart's crds/.
	Objects []Object
	// PreDeleteHooks are named "Kind name".
	PreDeleteHooks []string
}

// Object is one that a release made.
type Object struct {
	Group, Kind string
	// Namespace is the release's if the manifest gives none, even for a cluster-scoped kind.
	Namespace, Name string
	// Kept means that an uninstall leaves it.
	Kept bool
}

// Revision reads a Secret's labels. The name is empty unless it stores a release.
// Of a release's Secrets, the one with the highest revision counts.
func Revision(labels map[string]string) (name string, revision int) {
	revision, err := strconv.Atoi(labels["version"])
	if err != nil || labels["owner"] != "helm" {
		return "", 0
	}
	return labels["name"], revision
}

// FromSecret decodes a Secret, given as the API's JSON.
func FromSecret(secret []byte) (*Release, error) {
	var body struct {
		Data struct {
			Release []byte `json:"release"`
		} `json:"data"`
	}
	if json.Unmarshal(secret, &body) != nil || len(body.Data.Release) == 0 {
		return nil, errors.New("it holds no Helm release")
	}
	text, err := unpack(body.Data.Release)
	if err != nil {
		return nil, err
	}
	return parse(text)
}

func unpack(packed []byte) ([]byte, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, packed)
	if err != nil {
		return nil, errors.New("its release is not in base64")
	}
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b, 0x08}) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, MaxSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("its release cannot be decompressed: %w", err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("its release is larger than the limit of %d MiB", MaxSize>>20)
	}
	return data, nil
}

// separator starts a YAML document.
var separator = regexp.MustCompile(`(?m)^---`)

func parse(text []byte) (*Release, error) {
	var stored struct {
		Name, Namespace, Manifest string
		Info                      struct{ Status string }
		Hooks                     []struct {
			Name, Kind string
			Events     []string
		}
	}
	if json.Unmarshal(text, &stored) != nil || stored.Name == "" {
		return nil, errors.New("its release is not in Helm's format")
	}
	release := &Release{Name: stored.Name, Namespace: stored.Namespace, Uninstalled: stored.Info.Status == "uninstalled"}
	for _, hook := range stored.Hooks {
		if slices.Contains(hook.Events, "pre-delete") {
			release.PreDeleteHooks = append(release.PreDeleteHooks, hook.Kind+" "+hook.Name)
		}
	}
	for _, text := range separator.Split(stored.Manifest, -1) {
		var d document
		if yaml.Unmarshal([]byte(text), &d) != nil {
			return nil, errors.New("its release's manifest is not valid YAML")
		}
		_, kept := d.Metadata.Annotations[resourcePolicy]
		release.add(d, kept)
	}
	return release, nil
}

type document struct {
	APIVersion, Kind string
	Metadata         struct {
		Name, Namespace string
		Annotations     map[string]string
	}
	Items []document
}

func (r *Release) add(d document, kept bool) {
	if strings.HasSuffix(d.Kind, "List") {
		for _, item := range d.Items {
			r.add(item, kept)
		}
	}
	if d.Kind == "" || d.Metadata.Name == "" {
		return
	}
	group := d.APIVersion[:max(0, strings.Index(d.APIVersion, "/"))]
	r.Objects = append(r.Objects, Object{group, d.Kind, cmp.Or(d.Metadata.Namespace, r.Namespace), d.Metadata.Name, kept})
}

// Package helmrelease reads what Helm stores of a release: which objects an
// uninstall deletes, and which hooks it runs. A release holds credentials, so
// none of its values is kept, and no error quotes it.
package helmrelease

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"
)

// What Helm calls a revision.
const (
	Deployed    = "deployed"
	Superseded  = "superseded"
	Uninstalled = "uninstalled"
)

// DataKey is where a Secret's data has the release.
const DataKey = "release"

// Release is one revision of a release.
type Release struct {
	Name, Namespace, Status string
	// Objects are those of its manifest, which has neither hooks nor the chart's crds/.
	Objects []Object
	hooks   []Hook
}

// Hook is an object that Helm makes, and waits for, at some events.
type Hook struct {
	Kind, Name string
	Events     []string
}

func (h Hook) String() string { return h.Kind + " " + h.Name }

// Hooks are those that run at any of the events.
func (r *Release) Hooks(events ...string) (hooks []Hook) {
	for _, h := range r.hooks {
		if slices.ContainsFunc(h.Events, func(event string) bool { return slices.Contains(events, event) }) {
			hooks = append(hooks, h)
		}
	}
	return hooks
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

// Decode reads what a Secret has under [DataKey].
func Decode(stored []byte) (*Release, error) {
	var content struct {
		Name, Namespace, Manifest string
		Info                      struct{ Status string }
		Hooks                     []Hook
	}
	if err := unpack(stored, &content); err != nil {
		return nil, err
	}
	objects, err := parseManifest(content.Manifest, content.Namespace)
	if err != nil {
		return nil, err
	}
	return &Release{Name: content.Name, Namespace: content.Namespace, Status: content.Info.Status, Objects: objects, hooks: content.Hooks}, nil
}

// WithStatus is a stored release with another status, and every other field as it was.
func WithStatus(stored []byte, status string) ([]byte, error) {
	var content, info map[string]json.RawMessage
	if err := unpack(stored, &content); err != nil {
		return nil, err
	}
	if json.Unmarshal(content["info"], &info) != nil || info == nil {
		return nil, errors.New("its release has no info")
	}
	// Text, a time and what was just decoded always encode.
	info["status"], _ = json.Marshal(status)
	if status == Uninstalled {
		info["deleted"], _ = json.Marshal(time.Now())
		info["description"], _ = json.Marshal("Uninstalled by lastrites")
	}
	content["info"], _ = json.Marshal(info)
	return pack(content)
}

package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const maxReleaseName = 53

type helmRelease struct {
	Spec struct {
		commonSpec
		ReleaseName      string        `json:"releaseName"`
		TargetNamespace  string        `json:"targetNamespace"`
		StorageNamespace string        `json:"storageNamespace"`
		Uninstall        uninstallSpec `json:"uninstall"`
	} `json:"spec"`
	Status struct {
		StorageNamespace string     `json:"storageNamespace"`
		History          []snapshot `json:"history"`
		// LastReleaseRevision is all that an object has which no controller has migrated from v2beta1.
		LastReleaseRevision int       `json:"lastReleaseRevision"`
		HelmChart           string    `json:"helmChart"`
		Inventory           inventory `json:"inventory"`
	} `json:"status"`
}

type uninstallSpec struct {
	Timeout             *metav1.Duration `json:"timeout"`
	DisableHooks        bool             `json:"disableHooks"`
	DisableWait         bool             `json:"disableWait"`
	KeepHistory         bool             `json:"keepHistory"`
	DeletionPropagation string           `json:"deletionPropagation"`
}

type snapshot struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
}

// releaseRef says where a release is stored.
type releaseRef struct {
	namespace, name string
	// recorded is unset where only the spec tells, and Flux would uninstall nothing.
	recorded bool
}

func (r releaseRef) String() string { return "release " + r.namespace + "/" + r.name }

// releaseOf reports false if no install ever began.
func releaseOf(object *backend.Object[helmRelease]) (releaseRef, bool) {
	spec, status := object.Fields.Spec, object.Fields.Status
	ref := releaseRef{namespace: cmp.Or(status.StorageNamespace, spec.StorageNamespace, object.Namespace)}
	if len(status.History) > 0 {
		ref.name = slices.MaxFunc(status.History, func(a, b snapshot) int { return cmp.Compare(a.Version, b.Version) }).Name
		ref.recorded = status.StorageNamespace != ""
		return ref, true
	}
	ref.name = shorten(cmp.Or(spec.ReleaseName, strings.TrimPrefix(spec.TargetNamespace+"-"+object.Name, "-")))
	return ref, status.StorageNamespace != "" || status.LastReleaseRevision > 0
}

func shorten(name string) string {
	if len(name) <= maxReleaseName {
		return name
	}
	return fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
}

func (c *cleanup) surveyHelmRelease(ctx context.Context, body json.RawMessage) error {
	object, err := backend.Decode[helmRelease](body)
	if err != nil {
		return err
	}
	spec, status := object.Fields.Spec, object.Fields.Status
	c.spec = spec.commonSpec
	if spec.Suspend {
		c.evidence = suspended
		return nil
	}
	var charts []related.Key
	if namespace, name, _ := strings.Cut(status.HelmChart, "/"); name != "" {
		charts = []related.Key{{Group: helmChartKind.Group, Kind: helmChartKind.Kind, Namespace: namespace, Name: name}}
		c.suspected = append(c.suspected, prune.Unread(charts[0], ""))
	}
	if ref, begun := releaseOf(object); begun {
		c.release = workers.Resource{Type: "helm/release", ID: ref.namespace + "/" + ref.name, Location: c.location()}
		c.suspected = append(c.suspected, c.release)
		if err := c.surveyRelease(ctx, uninstall{ref, spec.Uninstall, status.Inventory}); err != nil {
			return err
		}
	}
	return c.surveyCharts(ctx, charts)
}

// surveyCharts finds the HelmChart that the controller made. It lives beside its source, so it may be in any namespace:
// its name and its labels must both be the owner's. Flux deletes it with its own rights.
func (c *cleanup) surveyCharts(ctx context.Context, keys []related.Key) error {
	charts, err := c.read(ctx, keys)
	if err != nil {
		return err
	}
	for _, chart := range charts {
		if chart.Name != c.owner.Namespace+"-"+c.owner.Name || !c.marked(chart.Labels) {
			c.contest(chart, "it is not named and labelled for this HelmRelease")
			continue
		}
		c.Stages = append(c.Stages, prune.Stage{Objects: []*prune.Object{chart}})
	}
	return nil
}

// contest is for what Flux would delete although its marks say not to. That stops a cleanup, and stays out of the orphan record:
// after a strip, a retry deletes the rest.
func (c *cleanup) contest(object *prune.Object, why string) {
	switch {
	case object.DeletionTimestamp != nil:
	case c.stripped:
		c.Keep(object, why)
	default:
		c.Forbid(object, why)
	}
}

// withRelease adds a release's objects to a record that names the release as a whole, because it could not be read then.
func (c *cleanup) withRelease(orphans []workers.Resource) []workers.Resource {
	if !slices.Contains(orphans, c.release) {
		return orphans
	}
	return slices.Concat(orphans, c.Remaining())
}

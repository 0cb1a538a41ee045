// Package guard is the role that prevents stuck deletions: it looks after the
// pins on CRDs, and keeps credentials until their users are cleaned.
package guard

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/prevent/pin"
)

const (
	// pinsEvery is the lag of an expiry, and costs no request.
	pinsEvery = time.Second
	// instancesEvery is the lag of an automatic pin, and costs a request for each CRD.
	instancesEvery = 5 * time.Second
)

// Pins removes the pins that have expired, and pins the CRDs of Groups while
// they have objects.
type Pins struct {
	Client *kube.Client
	Keeper marks.Keeper
	Groups []string
	Log    *slog.Logger

	counted map[string]time.Time
}

// Run works until ctx ends.
func (p *Pins) Run(ctx context.Context) {
	crds := follow(ctx, p.Client, kube.CRDs, "", func(meta *metav1.ObjectMeta) {
		maps.DeleteFunc(meta.Annotations, func(name, _ string) bool { return !pin.Concerns(name) })
	}, func(*metav1.ObjectMeta, bool) {})
	trouble := rate.Sometimes{Interval: 10 * time.Minute}
	p.counted = map[string]time.Time{}
	var backOffUntil time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if time.Now().Before(backOffUntil) {
			return
		}
		for _, item := range crds.List() {
			crd := &kube.Object{Kind: kube.CRDs, ObjectMeta: item.(*metav1.PartialObjectMetadata).ObjectMeta}
			err := p.tend(ctx, crd)
			if noteworthy(err) && !kube.Absent(err) && ctx.Err() == nil {
				trouble.Do(func() { p.Log.Warn("cannot look after the pins of a CRD", "crd", crd.Name, "error", err) })
				backOffUntil = time.Now().Add(instancesEvery)
			}
		}
	}, pinsEvery)
}

func (p *Pins) tend(ctx context.Context, crd *kube.Object) error {
	if crd.Terminating() {
		return nil
	}
	pruned, err := pin.Prune(ctx, p.Client, crd, pin.Pin.Expired)
	if err != nil {
		return err
	}
	return p.tendAutomatic(ctx, pruned)
}

// tendAutomatic leaves alone a pin that only other guards want.
func (p *Pins) tendAutomatic(ctx context.Context, crd *kube.Object) error {
	keepers, pinned := pin.Keepers(crd)
	ours := slices.Index(keepers, p.Keeper)
	wanted := slices.Contains(p.Groups, schema.ParseGroupResource(crd.Name).Group)
	if ours >= 0 && !wanted {
		return pin.SetKeepers(ctx, p.Client, crd, slices.Delete(keepers, ours, ours+1))
	}
	unclaimed := pinned && len(keepers) == 0
	if (!wanted && !unclaimed) || time.Since(p.counted[crd.Name]) < instancesEvery {
		return nil
	}
	p.counted[crd.Name] = time.Now()
	used, err := hasInstances(ctx, p.Client, crd.Name)
	switch {
	case err != nil:
		return err
	case !used && pinned:
		return pin.SetKeepers(ctx, p.Client, crd, nil)
	case used && wanted && ours < 0:
		return pin.SetKeepers(ctx, p.Client, crd, append(keepers, p.Keeper))
	}
	return nil
}

// hasInstances is false only on proof that a CRD has no objects, or with an error.
func hasInstances(ctx context.Context, client *kube.Client, crdName string) (bool, error) {
	served, err := client.FindResource(ctx, schema.ParseGroupResource(crdName))
	if err != nil {
		return false, err
	}
	page, err := client.Metadata().Resource(served.GVR()).List(ctx, metav1.ListOptions{Limit: 1, TimeoutSeconds: new(int64(30))})
	if err != nil {
		return false, fmt.Errorf("list %s: %w", crdName, err)
	}
	return len(page.Items) > 0, nil
}

// Package guard is the role that prevents stuck deletions: it looks after the
// pins on CRDs, and keeps credentials until their users are cleaned.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pin"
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
	Groups []string
	Log    *slog.Logger

	counted map[string]time.Time
}

// Run works until ctx ends.
func (p *Pins) Run(ctx context.Context) {
	crds := follow(ctx, p.Client, kube.CRDs, "", func(meta *metav1.ObjectMeta) {
		maps.DeleteFunc(meta.Annotations, func(name, _ string) bool { return !pin.Concerns(name) })
	}, nil)
	trouble := rate.Sometimes{Interval: 10 * time.Minute}
	p.counted = map[string]time.Time{}
	for pause := pinsEvery; sleep(ctx, pause); {
		pause = pinsEvery
		for _, crd := range crds.objects() {
			if err := p.tend(ctx, crd); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !kube.Absent(err) && ctx.Err() == nil {
				trouble.Do(func() { p.Log.Warn("cannot look after the pins of a CRD", "crd", crd.Name, "error", err) })
				pause = instancesEvery
			}
		}
	}
}

func (p *Pins) tend(ctx context.Context, crd *kube.Object) error {
	automatic, err := pin.New(pin.Instances, time.Time{})
	if err != nil || crd.Terminating() {
		return err
	}
	wanted, unused := slices.Contains(p.Groups, schema.ParseGroupResource(crd.Name).Group), false
	// Any guard takes the pin off an empty CRD, so that it cannot outlive the setting.
	if (wanted || automatic.Has(crd)) && time.Since(p.counted[crd.Name]) >= instancesEvery {
		p.counted[crd.Name] = time.Now()
		some, countErr := AnyInstance(ctx, p.Client, crd.Name)
		if err, unused = countErr, countErr == nil && some == nil; some != nil && wanted && !automatic.Has(crd) {
			_, err = pin.Set(ctx, p.Client, crd, automatic)
			return err
		}
	}
	_, pruneErr := pin.Prune(ctx, p.Client, crd, func(held pin.Pin) bool { return held.Expired() || unused && held.Holder == pin.Instances })
	return errors.Join(err, pruneErr)
}

// AnyInstance returns one of a CRD's objects, or nil on proof that it has none.
func AnyInstance(ctx context.Context, client *kube.Client, crdName string) (*kube.Object, error) {
	served, err := client.FindResource(ctx, schema.ParseGroupResource(crdName))
	if err != nil {
		return nil, err
	}
	page, err := client.Metadata().Resource(served.GVR()).List(ctx, metav1.ListOptions{Limit: 1, TimeoutSeconds: new(int64(30))})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", crdName, err)
	} else if len(page.Items) == 0 {
		return nil, nil
	}
	return &kube.Object{Kind: served.Kind, ObjectMeta: page.Items[0].ObjectMeta}, nil
}

// sleep reports whether to go on.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

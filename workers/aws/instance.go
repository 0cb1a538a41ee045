package aws

import (
	"context"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// visibleAfter is how long AWS may deny knowing an instance that was just launched.
const visibleAfter = 3 * time.Minute

var providerIDForm = regexp.MustCompile(`^aws://[^/]*/(?:([^/]*)/)?(i-[0-9a-f]+)$`)

// parseProviderID gives no ID for another cloud's, or for one that is malformed. The zone may be empty.
func parseProviderID(providerID string) (zone, id string) {
	found := providerIDForm.FindStringSubmatch(providerID)
	if found == nil {
		return "", ""
	}
	return found[1], found[2]
}

func names(providerID, instanceID string) bool {
	_, id := parseProviderID(providerID)
	return id == instanceID
}

// lookUpInstance returns what a provider ID names. The instance is nil if AWS does not know the ID.
func (a *attempt) lookUpInstance(ctx context.Context, providerID string) (id string, instance *cloud.Instance, err error) {
	zone, id := parseProviderID(providerID)
	if id == "" {
		return "", nil, backend.Refuse("the provider ID of %s, %.100q, is not that of an EC2 instance", a.request.Object, providerID)
	}
	if rest, inRegion := strings.CutPrefix(zone, a.config.Region); zone != "" && (!inRegion || strings.IndexAny(rest, "0123456789") == 0) {
		return "", nil, backend.Refuse("the instance of %s is in %.40q, and the config's region is %s", a.request.Object, zone, a.config.Region)
	}
	a.suspected = []workers.Resource{a.resource(instanceType, id, "")}
	if err := a.connect(ctx); err != nil {
		return "", nil, err
	}
	instance, err = a.cloud.Instance(ctx, id)
	return id, instance, err
}

// trustAbsence waits while an object is so new that its instance may only be slow to show.
func trustAbsence(created metav1.Time) error {
	if time.Since(created.Time) < visibleAfter {
		return waitFor("%s, since AWS can be slow to show a new instance", created.Add(visibleAfter).UTC().Format(time.RFC3339))
	}
	return nil
}

func (a *attempt) refuseInstance(instance *cloud.Instance, lacks string) error {
	return backend.Refuse("instance %s was left running: it is not that of %s in cluster %s, since it lacks %s",
		instance.ID, a.request.Object, a.config.Cluster, lacks)
}

func (a *attempt) doomInstance(instance *cloud.Instance) {
	terminate := func(ctx context.Context) error { return a.cloud.Terminate(ctx, instance.ID) }
	if instance.ShuttingDown() {
		terminate = func(context.Context) error { return waitFor("instance %s to shut down", instance.ID) }
	}
	a.steps = append(a.steps, step{Resource: a.resource(instanceType, instance.ID, ""), delete: terminate, awaited: true})
}

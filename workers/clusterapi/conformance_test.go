package clusterapi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers/clusterapi"
	"github.com/lastrites/lastrites/workers/workertest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		f := newFleet(t)
		machine := f.Machine("worker", nil)
		// With no finalizer, a child goes as soon as it is deleted.
		infrastructure := f.Kube.Patch(t, f.OpenStackMachine("worker", machine, ""), "metadata: {finalizers: null}")
		bootstrap := f.Add("KubeadmConfig", "worker", machine, "")
		bystander := f.Add("KubeadmConfig", "other", f.Machine("other", nil), "")
		exists := func(object *kube.Object) bool {
			_, err := f.Kube.Client.Get(context.Background(), object.Kind, object.Namespace, object.Name)
			assert.True(t, err == nil || kube.Absent(err), err)
			return err == nil
		}
		return workertest.Fixture{
			Handler: clusterapi.New(), Request: f.delete(machine).Request(),
			Exists: func() bool { return exists(infrastructure) || exists(bootstrap) },
			Remove: func() { f.Force(infrastructure, bootstrap) },
			Verify: func() error {
				if !exists(bystander) {
					return errors.New("another Machine's bootstrap object was deleted")
				}
				return nil
			},
		}
	})
}

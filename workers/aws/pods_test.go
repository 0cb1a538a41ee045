package aws

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestHowLongAPodIsLeftAlone(t *testing.T) {
	now := time.Now()
	for value, want := range map[string]bool{"true": true, "2h": true, "30m": false, "-1h": false, "false": false, "": false} {
		p := &pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{doNotDisrupt: value}}}
		p.Fields.Status.StartTime = &metav1.Time{Time: now.Add(-time.Hour)}
		assert.Equal(t, want, undisruptable(p, now), value)
	}
}

func TestAPodIsAwaitedAMinutePastItsGracePeriod(t *testing.T) {
	end := metav1.Now()
	p := &pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &end}}
	assert.False(t, overdue(p, end.Add(59*time.Second)))
	assert.True(t, overdue(p, end.Add(61*time.Second)))
}

func TestWhichPodsTolerateTheDrain(t *testing.T) {
	for toleration, want := range map[corev1.Toleration]bool{
		{Operator: corev1.TolerationOpExists}:                                      true,
		{Key: disrupted.Key, Effect: corev1.TaintEffectNoSchedule}:                 true,
		{Key: disrupted.Key, Value: "other"}:                                       false,
		{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}: false,
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists}:       false,
	} {
		p := &pod{}
		p.Fields.Spec.Tolerations = []corev1.Toleration{toleration}
		assert.Equal(t, want, tolerates(p, disrupted), "%+v", toleration)
	}
}

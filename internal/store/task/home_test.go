package task

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

func TestATaskFollowsOnlyItsOwnNamespace(t *testing.T) {
	namespace := func(uid types.UID, team string) *kube.Object {
		return &kube.Object{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: uid, Labels: map[string]string{"team": team}}}
	}
	known := HomeNow(nil, namespace("first", "red"))
	assert.Equal(t, "red", known.Labels["team"])
	assert.Equal(t, "blue", HomeNow(known, namespace("first", "blue")).Labels["team"])
	assert.Same(t, known, HomeNow(known, namespace("first", "red")))
	assert.Same(t, known, HomeNow(known, nil), "it has gone")
	assert.Same(t, known, HomeNow(known, namespace("second", "blue")), "another has its name")
	assert.Nil(t, HomeNow(known, namespace("first", strings.Repeat("x", maxHomeLabels))))
}

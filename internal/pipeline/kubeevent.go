package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
)

const maxEventMessage = 1000

// recordEvent creates a Kubernetes Event beside the object or, since a
// terminating namespace accepts nothing new, in lastrites' own. Only an Event with
// an eventTime may stand outside its object's namespace.
func (a *Announcer) recordEvent(ctx context.Context, t *task.Task, reason, message string) error {
	now := metav1.Now()
	body, err := json.Marshal(corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(fmt.Sprintf("%s.%s.%d.%s", kube.Component, t.ID(), t.Round, reason))},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: t.Kind.APIVersion(), Kind: t.Kind.Kind, Namespace: t.Namespace, Name: t.Name, UID: types.UID(t.UID),
		},
		Type: corev1.EventTypeWarning, Action: "Escalate", Reason: reason, Message: safetext.Clip(safetext.Line(message), maxEventMessage),
		EventTime: metav1.NewMicroTime(now.Time), FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Source: corev1.EventSource{Component: kube.Component}, ReportingController: kube.Component, ReportingInstance: kube.Component,
	})
	if err != nil {
		return err
	}
	namespaces := []string{t.Namespace, a.namespace}
	if t.Namespace == "" {
		// Kubernetes takes an Event about a cluster-scoped object nowhere else.
		namespaces = []string{metav1.NamespaceDefault}
	}
	for _, namespace := range namespaces {
		if namespace == "" {
			continue
		}
		_, err = kube.Do(ctx, kube.Events.Request(a.client.REST.Post(), namespace).SetHeader("Content-Type", "application/json").Body(body))
		if err == nil || apierrors.IsAlreadyExists(err) {
			return nil
		}
	}
	return err
}

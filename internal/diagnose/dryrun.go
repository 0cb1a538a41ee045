package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

// How many of a class of alike writes get a dry run of their own.
const (
	scanTrials    = 3
	explainTrials = 25
)

// usualWebhookSeconds is a webhook's default time-out.
const usualWebhookSeconds = 10

type outcome int

const (
	untried outcome = iota
	accepted
	refused
	uncallable
)

// trial is what a dry run showed.
type trial struct {
	outcome outcome
	object  *kube.Object
	// webhook names the one that refused or could not be called.
	webhook string
	err     error
}

// trials are the dry runs of writes that the configuration treats alike.
type trials struct {
	byObject map[types.UID]trial
	last     trial
	// mixed means that their outcomes differ, so that none speaks for the rest.
	mixed bool
}

var (
	errUntried    = errors.New("only a sample is tried")
	errAggregated = errors.New("an aggregated API might not honour it")

	// A refusal quotes the webhook, so only the start of a message can be trusted.
	uncallableWebhook = regexp.MustCompile(`^Internal error occurred: failed calling webhook "([^"]+)"`)
	refusingWebhook   = regexp.MustCompile(`^admission webhook "([^"]+)" denied the request`)
	refusingPolicy    = regexp.MustCompile(`ValidatingAdmissionPolicy '[^']+'.* denied request`)
)

// try dry-runs a write, or answers from others of its class.
func (w *walk) try(r write, class string, hooks []*webhook) trial {
	if !builtIn(r.object.Kind) && w.definitionOf(r.object.Kind) == nil {
		if _, err := w.allAPIServices(w.ctx); err != nil || w.aggregated(w.ctx, r.object.Kind) {
			return trial{err: cmp.Or(err, errAggregated)}
		}
	}
	tried := w.trials[class]
	if tried == nil {
		tried = &trials{byObject: map[types.UID]trial{}, last: trial{err: errUntried}}
		w.trials[class] = tried
	}
	if t, done := tried.byObject[r.object.UID]; done {
		return t
	}
	if !w.worthTrying(tried) {
		if tried.mixed {
			return trial{err: errUntried}
		}
		return tried.last
	}

	start := time.Now()
	t := w.dryRun(r, hooks)
	w.trialTime += time.Since(start)
	if apierrors.IsNotFound(t.err) || apierrors.IsConflict(t.err) {
		// The object has moved on, which says nothing of its class.
		tried.byObject[r.object.UID] = trial{}
		return trial{}
	}
	tried.mixed = tried.mixed || tried.last.object != nil && tried.last.outcome != t.outcome
	tried.byObject[r.object.UID], tried.last = t, t
	return t
}

func (w *walk) worthTrying(tried *trials) bool {
	count := len(tried.byObject)
	switch last := tried.last; {
	case w.trialTime > w.Timeout || count >= explainTrials:
		return false
	case last.object == nil:
		return true
	case last.outcome == untried || last.outcome == uncallable:
		return false
	case w.depth == causesOnly:
		return count < scanTrials
	}
	return true
}

func (w *walk) dryRun(r write, hooks []*webhook) trial {
	// Outlasting a webhook's usual time-out lets the API server name the one that hangs.
	timeout := w.Timeout
	for _, hook := range hooks {
		timeout = max(timeout, time.Duration(min(usualWebhookSeconds, *cmp.Or(hook.TimeoutSeconds, new(int32)))+2)*time.Second)
	}
	ctx, cancel := context.WithTimeout(w.ctx, timeout)
	defer cancel()

	t := trial{object: r.object, err: w.send(ctx, r)}
	if t.err == nil {
		t.outcome = accepted
		return t
	}
	message := t.err.Error()
	if match := refusingWebhook.FindStringSubmatch(message); match != nil {
		t.outcome, t.webhook = refused, match[1]
	} else if match := uncallableWebhook.FindStringSubmatch(message); match != nil {
		t.outcome, t.webhook = uncallable, match[1]
	} else if refusingPolicy.MatchString(message) || apierrors.IsInvalid(t.err) && !strings.Contains(message, "metadata.uid") {
		t.outcome = refused
	}
	return t
}

func (w *walk) send(ctx context.Context, r write) error {
	object, dryRun := r.object, []string{metav1.DryRunAll}
	if r.subresource != "" {
		// The object goes back unchanged.
		_, err := kube.Do(ctx, object.Kind.Request(w.Client.REST.Put(), object.Namespace).Name(object.Name).
			SubResource(r.subresource).Param("dryRun", metav1.DryRunAll).Body([]byte(object.Body)))
		return err
	}
	resource := w.Client.Metadata().Resource(object.Kind.GVR()).Namespace(object.Namespace)
	if r.operation == admissionv1.Delete {
		return resource.Delete(ctx, object.Name, metav1.DeleteOptions{DryRun: dryRun, Preconditions: metav1.NewUIDPreconditions(string(object.UID))})
	}
	patch := fmt.Sprintf(`{"metadata":{"uid":%q}}`, object.UID)
	if r.unfinalizes {
		patch = fmt.Sprintf(`{"metadata":{"uid":%q,"finalizers":null}}`, object.UID)
	}
	_, err := resource.Patch(ctx, object.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
	return err
}

package diagnose

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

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
func (w *walk) try(write kube.Write, chain admissionChain) trial {
	object := write.Object
	if write.Operation == admissionv1.Update && w.stranded(object) {
		return trial{err: errors.New("the namespace is gone")}
	}
	if slices.ContainsFunc(chain.certain, func(hook *webhook) bool { return hook.failure != "" }) {
		return trial{}
	}
	if !builtIn(object.Kind) && w.crdOf(object.Kind) == nil {
		all, err := w.apiServices()
		if err != nil || all[apiServiceName(object.Kind)].aggregated() {
			return trial{err: cmp.Or(err, errAggregated)}
		}
	}
	tried := w.trials[chain.class]
	if tried == nil {
		tried = &trials{byObject: map[types.UID]trial{}, last: trial{err: errUntried}}
		w.trials[chain.class] = tried
	}
	if t, done := tried.byObject[object.UID]; done {
		return t
	}
	if !w.worthTrying(tried) {
		if tried.mixed {
			return trial{err: errUntried}
		}
		return tried.last
	}

	start := w.Now()
	t := w.dryRun(write, chain.hooks)
	w.trialTime += w.Now().Sub(start)
	if apierrors.IsNotFound(t.err) || apierrors.IsConflict(t.err) {
		// The object has moved on, which says nothing of its class.
		tried.byObject[object.UID] = trial{}
		return trial{}
	}
	if tried.last.object != nil && tried.last.outcome != t.outcome {
		tried.mixed = true
	}
	tried.byObject[object.UID] = t
	tried.last = t
	return t
}

func (w *walk) worthTrying(tried *trials) bool {
	runs := len(tried.byObject)
	switch last := tried.last; {
	case w.trialTime > w.Timeout || runs >= explainTrials:
		return false
	case last.object == nil:
		return true
	case last.outcome == untried || last.outcome == uncallable:
		return false
	case !w.gathersEvidence:
		return runs < scanTrials
	}
	return true
}

func (w *walk) dryRun(write kube.Write, hooks []*webhook) trial {
	// Outlasting a webhook's usual time-out lets the API server name the one that hangs.
	timeout := w.Timeout
	for _, hook := range hooks {
		seconds := min(usualWebhookSeconds, ptr.Deref(hook.TimeoutSeconds, 0)) + 2
		timeout = max(timeout, time.Duration(seconds)*time.Second)
	}
	ctx, cancel := context.WithTimeout(w.ctx, timeout)
	defer cancel()

	err := w.Client.DryRun(ctx, write)
	if err == nil {
		return trial{outcome: accepted, object: write.Object}
	}
	message := err.Error()
	if match := refusingWebhook.FindStringSubmatch(message); match != nil {
		return trial{refused, write.Object, match[1], err}
	}
	if match := uncallableWebhook.FindStringSubmatch(message); match != nil {
		return trial{uncallable, write.Object, match[1], err}
	}
	invalid := apierrors.IsInvalid(err) && !strings.Contains(message, "metadata.uid")
	if invalid || refusingPolicy.MatchString(message) || errors.Is(err, kube.ErrFinalizersPutBack) {
		return trial{outcome: refused, object: write.Object, err: err}
	}
	return trial{object: write.Object, err: err}
}

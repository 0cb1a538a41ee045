package pipeline

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	diagnosisTimeout = 15 * time.Second
	// A diagnosis takes many requests, and dead letters come in thousands.
	diagnosisBurst = 10
	diagnosisEvery = 6 * time.Second
	// The causes must fit the task's record.
	maxCauses    = 10
	maxCauseText = 2 << 10
)

// Causes is an object's root causes, or none if they cannot be found.
func Causes(ctx context.Context, diagnoser diagnose.Diagnoser, object *kube.Object) []task.Cause {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	graph, err := diagnoser.Causes(ctx, object)
	if err != nil {
		return nil
	}
	return Kept(graph.Causes)
}

// Kept is as much of some causes as a task's record keeps.
func Kept(all []*diagnose.Cause) []task.Cause {
	var causes []task.Cause
	for _, cause := range all[:min(len(all), maxCauses)] {
		kept := task.Cause{Reason: string(cause.Reason), Object: cause.Object, Message: safetext.Clip(cause.Message, maxCauseText)}
		// Half a command is worse than none.
		if len(cause.Remedy) <= maxCauseText {
			kept.Remedy = cause.Remedy
		}
		causes = append(causes, kept)
	}
	return causes
}

// Rationed is [Causes] for a [Config]. In a flood it leaves most dead letters
// to be diagnosed when a person looks at one.
func Rationed(diagnoser diagnose.Diagnoser) func(context.Context, *kube.Object) []task.Cause {
	ration := rate.NewLimiter(rate.Every(diagnosisEvery), diagnosisBurst)
	return func(ctx context.Context, object *kube.Object) []task.Cause {
		if !ration.Allow() {
			return nil
		}
		return Causes(ctx, diagnoser, object)
	}
}

package workertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lastrites/lastrites/workers"
)

const (
	racers      = 4
	longestPoll = 500 * time.Millisecond
)

// check brings a situation about, after which the handler must still answer cleaned.
type check struct {
	name  string
	steps func(*trial, context.Context) error
	// situation begins the error if it does not.
	situation string
}

var checks = []check{
	{"a second call also answers cleaned", (*trial).finish, "not idempotent: lastrites repeats a call whose answer was lost, and then"},
	{"concurrent calls do no harm", (*trial).race, fmt.Sprintf("after %d calls at once,", racers)},
	{"a cancelled call is made good by the next", (*trial).cutOff, "after cancelled calls,"},
	{"a resource that is already gone is cleaned", (*trial).remove, "with the resource already gone,"},
}

func (c check) run(ctx context.Context, fixture Fixture) error {
	if fixture.Handler == nil || fixture.Exists == nil || fixture.Remove == nil {
		return errors.New("the fixture needs Handler, Exists and Remove")
	}
	if !fixture.Exists() {
		return errors.New("the fixture's resource does not exist, so there is nothing to test")
	}
	fixture.Timeout = cmp.Or(fixture.Timeout, defaultTimeout)
	t := &trial{Fixture: fixture}
	if err := c.steps(t, ctx); err != nil {
		return err
	}
	if err := t.finish(ctx); err != nil {
		return fmt.Errorf("%s %w", c.situation, err)
	}
	if fixture.Verify == nil {
		return nil
	}
	return fixture.Verify()
}

// trial is one check's use of one fixture.
type trial struct {
	Fixture
	asking sync.Mutex
}

func (t *trial) race(ctx context.Context) error {
	var (
		calls  sync.WaitGroup
		faults [racers]error
		start  = make(chan struct{})
	)
	for i := range faults {
		calls.Go(func() {
			<-start
			faults[i] = t.call(ctx, t.Timeout).fault
		})
	}
	close(start)
	calls.Wait()
	if fault := cmp.Or(faults[:]...); fault != nil {
		return fmt.Errorf("among %d calls at once, %w", racers, fault)
	}
	return nil
}

// cutOff cuts calls off ever later, to land between a handler's steps.
func (t *trial) cutOff(ctx context.Context) error {
	for _, allowed := range []time.Duration{0, time.Millisecond, 4 * time.Millisecond, 16 * time.Millisecond, 64 * time.Millisecond} {
		if fault := t.call(ctx, allowed).fault; fault != nil {
			return fmt.Errorf("with a context that ended after %s, %w", allowed, fault)
		}
	}
	return nil
}

func (t *trial) remove(context.Context) error {
	t.Remove()
	return nil
}

// finish calls until the answer is Cleaned. It polls sooner than RetryAfter
// asks, as a restart of lastrites may.
func (t *trial) finish(ctx context.Context) error {
	deadline := time.Now().Add(t.Timeout)
	for poll := 5 * time.Millisecond; ; poll = min(2*poll, longestPoll) {
		got := t.call(ctx, t.Timeout)
		switch {
		case got.fault != nil:
			return got.fault
		case got.err != nil:
			return fmt.Errorf("the handler failed: %w", got.err)
		case got.result.Outcome == workers.Cleaned:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the handler still answers pending after %s: %s", t.Timeout, got.result.Message)
		}
		time.Sleep(poll)
	}
}

type answer struct {
	result workers.Result
	err    error
	// fault is what no call may do, whatever else goes on.
	fault error
}

func (t *trial) call(ctx context.Context, allowed time.Duration) answer {
	ctx, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	answered := make(chan answer, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				answered <- answer{fault: fmt.Errorf("the handler panicked: %v", value)}
			}
		}()
		result, err := t.Handler.Clean(ctx, t.Request)
		answered <- answer{result: result, err: err, fault: t.judge(result, err)}
	}()
	select {
	case got := <-answered:
		return got
	case <-time.After(allowed + t.Timeout):
		return answer{fault: fmt.Errorf("the handler had not returned %s after its context ended", t.Timeout)}
	}
}

func (t *trial) judge(result workers.Result, err error) error {
	var failure *workers.Error
	switch {
	case errors.As(err, &failure) && failure.Terminal:
		return fmt.Errorf("the handler gave up for good, which dead-letters the task: %w", err)
	case err != nil, result.Outcome == workers.Pending:
		return nil
	case result.Outcome != workers.Cleaned:
		return fmt.Errorf("the handler returned outcome %q and no error", result.Outcome)
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	if t.Exists() {
		return errors.New("the handler answered cleaned while the resource exists")
	}
	return nil
}

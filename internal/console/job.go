package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/view"
)

const (
	// planLife is how long a plan waits for its answer. An older one may no longer be true.
	planLife = 10 * time.Minute
	// keptJobs is how many jobs that have ended keep their pages, and keptLines how many lines of each one's progress.
	keptJobs  = 50
	keptLines = 500
)

var (
	errCancelled = errors.New("you stopped it")
	errExpired   = fmt.Errorf("the plan was not confirmed within %.0f minutes, and may no longer be true", planLife.Minutes())
	errAnswered  = errors.New("the plan that you saw is no longer waiting for an answer")
)

// phase is how far a job is.
type phase string

const (
	planning phase = "Planning"
	asking   phase = "Waiting for you"
	running  phase = "Running"
	finished phase = "Done"
	failed   phase = "Failed"
	// withdrawn is the end of a job that was never confirmed, and so has changed nothing.
	withdrawn phase = "Nothing was changed"
)

// job is one change, from its plan to its result. It holds the very plan that its page shows, so an answer can be about no other.
type job struct {
	id   string
	site *site
	stop context.CancelCauseFunc
	// answers has room for the one answer that a question takes.
	answers chan answer
	// asked is closed once there is a plan to show, or an end.
	asked     chan struct{}
	markAsked func()

	mu    sync.Mutex
	state jobState
}

// jobState is all that a job's page shows.
type jobState struct {
	ID, Title, Back string
	Phase           phase
	// Question is the last that was asked.
	Question question
	// Confirmed means that something may have been changed.
	Confirmed bool
	Notes     []string
	Log       []string
	// Done counts up to Total, where the work can be counted.
	Done, Total int
	Summary     string
	Result      []section
	Error       string
	// Offers are those of a resolve's last plan, or of its result.
	Offers view.Offers
}

func (s jobState) Planning() bool { return s.Phase == planning }
func (s jobState) Asking() bool   { return s.Phase == asking }
func (s jobState) Running() bool  { return s.Phase == running }
func (s jobState) Ended() bool    { return !s.Planning() && !s.Asking() && !s.Running() }

// question is a plan, and what it takes to confirm it.
type question struct {
	// ID tells it from the job's other questions.
	ID           string
	Text, Button string
	// Tally sums the plan up.
	Tally    string
	Warnings []string
	Plan     []section
	// Typed, if set, has to be typed.
	Typed string
	// Protected are finalizers that stay unless they are named.
	Protected []string
	AsksNote  bool
}

// answer is a person's yes.
type answer struct {
	note           string
	allowProtected []string
}

// section is a part of a plan or a result.
type section struct {
	Heading string
	Entries []entry
}

// entry is an object, and what is said of it.
type entry struct {
	Object events.ObjectReference
	Link   string
	// Others are the names of those that it stands for.
	Others []string
	Marks  []string
	// Lines that are indented belong to the one before.
	Lines []string
}

func (j *job) snapshot() jobState {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state
}

// update must replace or append to the state's slices, since snapshots share them.
func (j *job) update(change func(*jobState)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.state)
}

func (j *job) note(text string) {
	j.update(func(s *jobState) {
		if !slices.Contains(s.Notes, text) {
			s.Notes = append(s.Notes, text)
		}
	})
}

func (j *job) warn(err error) {
	if err != nil {
		j.note("warning: " + err.Error())
	}
}

func (j *job) log(line string) {
	j.update(func(s *jobState) { s.Log = append(s.Log[max(0, len(s.Log)-keptLines+1):], line) })
}

func (j *job) count(done, total int) {
	j.update(func(s *jobState) { s.Done, s.Total = done, total })
}

func (j *job) conclude(summary string, result ...section) {
	j.update(func(s *jobState) { s.Summary, s.Result = summary, result })
}

// ask shows a plan, and returns once the person has confirmed it.
func (j *job) ask(ctx context.Context, q question) (answer, error) {
	// A machine that sleeps stops the monotonic clock.
	expires := time.Now().Round(0).Add(planLife)
	q.ID = rand.Text()
	j.update(func(s *jobState) { s.Phase, s.Question = asking, q })
	j.markAsked()
	ctx, cancel := context.WithTimeoutCause(ctx, planLife, errExpired)
	defer cancel()
	select {
	case given := <-j.answers:
		if time.Now().After(expires) {
			return answer{}, errExpired
		}
		j.update(func(s *jobState) { s.Confirmed = true })
		return given, nil
	case <-ctx.Done():
		j.update(func(s *jobState) { s.Phase = running })
		return answer{}, context.Cause(ctx)
	}
}

// confirm takes one answer, to the question that is open.
func (j *job) confirm(questionID, typed string, given answer) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	q := j.state.Question
	switch {
	case !j.state.Asking() || questionID != q.ID:
		return errAnswered
	case typed != q.Typed:
		return fmt.Errorf("nothing was changed: type %s to confirm", q.Typed)
	}
	j.state.Phase = running
	j.answers <- given
	return nil
}

func (j *job) end(err error) {
	j.site.noteChange()
	j.update(func(s *jobState) {
		switch {
		case !s.Confirmed:
			s.Phase = withdrawn
		case err != nil:
			s.Phase = failed
		default:
			s.Phase = finished
		}
		if err != nil && (s.Confirmed || !errors.Is(err, errCancelled)) {
			s.Error = err.Error()
		}
	})
	j.markAsked()
}

// jobs is the console's jobs, oldest first.
type jobs struct {
	mu      sync.Mutex
	all     []*job
	closed  bool
	working sync.WaitGroup
}

// start runs work until it ends, is stopped, or life does. back is the page that the person came from.
func (js *jobs) start(life context.Context, s *site, title, back string, work func(context.Context, *job) error) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.closed {
		return nil, errStopping
	}
	id := strings.ToLower(rand.Text()[:12])
	j := &job{id: id, site: s, answers: make(chan answer, 1), asked: make(chan struct{})}
	j.state = jobState{ID: id, Title: title, Back: back, Phase: planning}
	j.markAsked = sync.OnceFunc(func() { close(j.asked) })
	var ctx context.Context
	ctx, j.stop = context.WithCancelCause(life)
	if at := slices.IndexFunc(js.all, func(old *job) bool { return old.snapshot().Ended() }); at >= 0 && len(js.all) >= keptJobs {
		js.all = slices.Delete(js.all, at, at+1)
	}
	js.all = append(js.all, j)
	js.working.Go(func() {
		defer j.stop(nil)
		err := work(ctx, j)
		if errors.Is(err, context.Canceled) && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		j.end(err)
	})
	return j, nil
}

// find returns nil for an ID that no job has.
func (js *jobs) find(id string) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	if at := slices.IndexFunc(js.all, func(j *job) bool { return j.id == id }); at >= 0 {
		return js.all[at]
	}
	return nil
}

// underWay links to the jobs that have been confirmed and have not ended, but for one.
func (js *jobs) underWay(but string) (links []tab) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range js.all {
		if state := j.snapshot(); state.Confirmed && !state.Ended() && j.id != but {
			links = append(links, tab{Label: string(state.Phase) + ": " + state.Title, Link: j.link()})
		}
	}
	return links
}

func (j *job) link() string { return j.site.link(pathOf("plans", j.id)) }

// close waits for the jobs, whose context must have ended.
func (js *jobs) close() {
	js.mu.Lock()
	js.closed = true
	js.mu.Unlock()
	js.working.Wait()
}

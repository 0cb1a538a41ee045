// Package lanes is the one scheduler of tasks. Each lane has its own bound, so
// that one which is stuck on a dead backend holds up no other.
package lanes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// maxQueued bounds a lane's memory. What does not fit is asked for again, one queue's worth in each turn.
	maxQueued    = 10_000
	overflowTurn = 10 * time.Second
	// Steps that begin together share their reads and their writes, so a part of a batch
	// waits for the attempts under way, and longer where releases are the limit anyway.
	gatherAttempts = 300 * time.Millisecond
	gatherReleases = 500 * time.Millisecond
	// One long wait brings even attempts together. Uneven ones would need it each time, so it is rationed.
	gatherBriefly = 30 * time.Millisecond
	longWaitEvery = 3 * time.Second
	// together bounds how long a task can be overtaken.
	together = time.Second
	// atOnce gives back a record that had no step.
	atOnce = time.Nanosecond
	// sharedTurns is how many times what a lane has begun since the last [Scheduler.Share] it gives away.
	sharedTurns = 2
)

// Lane is a queue with its own bound.
type Lane struct {
	Name  string
	Width int
	// Overlap is how many more steps may go on after they have called [Place.Leave].
	Overlap int
}

// Moved is a step's way to say that its task belongs in another lane.
type Moved struct{ To Lane }

func (m Moved) Error() string { return "the task belongs in lane " + m.To.Name }

// Place is a step's place in its lane.
type Place struct {
	Lane Lane
	// Queued is when the task began to wait for it.
	Queued time.Time
	// Leave lets the next step begin while this one ends.
	Leave func()
	// Meet waits, briefly, until the steps that began with this one have reached a stage or ended.
	Meet func(Stage)
}

// Step moves a task on, and returns when to look at the same record again.
type Step func(context.Context, Place, *task.Task) (time.Duration, error)

// record identifies what was offered, whatever a step has made of the task since.
type record struct {
	id       string
	revision uint64
}

type job struct {
	record
	task     *task.Task
	answer   task.Answer
	unwanted func() error
	since    time.Time
}

type lane struct {
	Lane
	queue []job
	// running counts the steps under way, and ending those of them that have left their place.
	running, ending int
	begun           int
	// readySince is when a step could first have begun, and gathering ends its wait.
	readySince time.Time
	gathering  *time.Timer
	// longWait is when a wait for attempts last held up a long queue.
	longWait time.Time
	overflow *rate.Limiter
}

// Scheduler runs steps.
type Scheduler struct {
	step      Step
	work      context.Context
	interrupt context.CancelFunc
	steps     sync.WaitGroup

	mu    sync.Mutex
	lanes map[Lane]*lane
	// held is the records in any lane, whose redeliveries are dropped.
	held    map[record]bool
	stopped bool
}

// New returns a Scheduler, which must be stopped.
func New(step Step) *Scheduler {
	s := &Scheduler{step: step, lanes: map[Lane]*lane{}, held: map[record]bool{}}
	s.work, s.interrupt = context.WithCancel(context.Background())
	return s
}

// Submit queues a step on a task, which begins only while ctx lasts. It does not
// block, and answer must not either. A record that is queued already gets no answer.
func (s *Scheduler) Submit(ctx context.Context, to Lane, t *task.Task, answer task.Answer) {
	s.submit(to, job{record: record{t.ID(), t.Revision}, task: t, answer: answer, unwanted: ctx.Err, since: time.Now()})
}

// Do is Submit that waits for the answer. The record must not be queued already.
func (s *Scheduler) Do(ctx context.Context, to Lane, t *task.Task) (again time.Duration, err error) {
	answered := make(chan struct{})
	s.Submit(ctx, to, t, func(stepAgain time.Duration, stepErr error) {
		again, err = stepAgain, stepErr
		close(answered)
	})
	<-answered
	return again, err
}

func (s *Scheduler) submit(to Lane, j job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[to]
	if l == nil {
		l = &lane{Lane: to, overflow: rate.NewLimiter(rate.Every(overflowTurn/maxQueued), maxQueued)}
		l.gathering = time.AfterFunc(gatherAttempts, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.advance(l)
		})
		s.lanes[to] = l
	}
	switch {
	case s.held[j.record]:
	case s.stopped:
		j.answer(atOnce, nil)
	case len(l.queue) >= maxQueued:
		j.answer(l.untilTurn(), nil)
	default:
		s.held[j.record] = true
		l.enqueue(j)
		s.advance(l)
	}
}

// untilTurn has many records fall due at once, since NATS walks all that it has offered whenever one does.
func (l *lane) untilTurn() time.Duration {
	due := time.Now().Add(overflowTurn + l.overflow.Reserve().Delay())
	return time.Until(due.Round(overflowTurn))
}

// enqueue keeps what arrives together in the order of a list, so that a batch is read as one page.
func (l *lane) enqueue(j job) {
	i := len(l.queue)
	for i > 0 && j.since.Sub(l.queue[i-1].since) < together && j.task.Name < l.queue[i-1].task.Name {
		i--
	}
	l.queue = slices.Insert(l.queue, i, j)
}

// ready is how many steps could begin now.
func (l *lane) ready() int {
	return min(len(l.queue), l.Width-(l.running-l.ending), l.Width+l.Overlap-l.running)
}

// patience is how long a part of a batch waits for the rest.
func (l *lane) patience() time.Duration {
	switch {
	case l.running > l.Overlap && l.ending > 0 && l.ready() < len(l.queue):
		return gatherReleases
	case l.running == l.ending:
		return batch.Together
	case time.Since(l.longWait) < longWaitEvery:
		return gatherBriefly
	}
	return gatherAttempts
}

// advance begins a whole batch at once, and a part of one after a while.
func (s *Scheduler) advance(l *lane) {
	ready := l.ready()
	if ready == 0 {
		return
	}
	if l.readySince.IsZero() {
		l.readySince = time.Now()
	}
	waited := time.Since(l.readySince)
	if left := l.patience() - waited; ready < l.Width && left > 0 {
		l.gathering.Reset(left)
		return
	}
	if waited > 2*gatherBriefly && len(l.queue) > l.Width && time.Since(l.longWait) >= longWaitEvery {
		l.longWait = time.Now()
	}

	ctx := batch.InCompany(s.work, ready)
	company := newCompany(ready)
	for _, j := range l.queue[:ready] {
		s.steps.Go(func() { s.run(ctx, l, j, &member{company: company}) })
	}
	clear(l.queue[:ready])
	l.queue = l.queue[ready:]
	l.running += ready
	l.begun += ready
	l.readySince = time.Time{}
}

func (s *Scheduler) run(ctx context.Context, l *lane, j job, m *member) {
	left := false
	leave := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		left = true
		l.ending++
		s.advance(l)
	}
	again := atOnce
	var err error
	if j.unwanted() == nil {
		again, err = s.step(ctx, Place{Lane: l.Lane, Queued: j.since, Leave: sync.OnceFunc(leave), Meet: m.meet}, j.task)
	}
	m.advanceTo(stages)

	s.mu.Lock()
	delete(s.held, j.record)
	l.running--
	if left {
		l.ending--
	}
	s.advance(l)
	if l.running == 0 && len(l.queue) == 0 {
		delete(s.lanes, l.Lane)
	}
	s.mu.Unlock()

	if moved, ok := errors.AsType[Moved](err); ok {
		s.submit(moved.To, j)
		return
	}
	j.answer(again, err)
}

// Share gives back the end of each long queue, so that another replica can take it.
func (s *Scheduler) Share() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		spare := sharedTurns * max(l.begun, l.Width)
		l.begun = 0
		s.giveBack(l, max(l.Width, len(l.queue)-spare))
	}
}

func (s *Scheduler) giveBack(l *lane, keep int) {
	keep = min(keep, len(l.queue))
	for _, j := range l.queue[keep:] {
		delete(s.held, j.record)
		j.answer(atOnce, nil)
	}
	clear(l.queue[keep:])
	l.queue = l.queue[:keep]
}

// Stop gives back what is queued, and returns when every step has. It interrupts those that outlast the grace.
func (s *Scheduler) Stop(grace time.Duration) {
	s.mu.Lock()
	s.stopped = true
	for _, l := range s.lanes {
		s.giveBack(l, 0)
	}
	s.mu.Unlock()

	defer s.interrupt()
	impatience := time.AfterFunc(grace, s.interrupt)
	defer impatience.Stop()
	s.steps.Wait()
}

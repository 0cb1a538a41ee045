package lanes

import (
	"context"
	"sync/atomic"
	"time"
)

// Stage is a point at which the steps that began together wait for each other,
// so that they share the requests and the syncs that follow it.
type Stage int

// The stages, in their order. None lies between a look for a hold and what that allows.
const (
	Cleaned Stage = iota
	Patched
	stages
)

// meetingTime is how long the first step at a stage waits for the others. Only records follow a patch.
var meetingTime = [stages]time.Duration{Cleaned: 50 * time.Millisecond, Patched: 300 * time.Millisecond}

type meeting struct {
	missing atomic.Int32
	open    context.Context
	end     context.CancelFunc
}

// company is the steps that began together.
type company [stages]meeting

func newCompany(size int) *company {
	c := new(company)
	for i := range c {
		c[i].missing.Add(int32(size))
		c[i].open, c[i].end = context.WithCancel(context.Background())
	}
	return c
}

// member is one step of a company.
type member struct {
	company *company
	// next is the first stage at which it is still missing.
	next Stage
}

func (m *member) meet(at Stage) {
	m.advanceTo(at + 1)
	meeting := &m.company[at]
	impatience := time.AfterFunc(meetingTime[at], meeting.end)
	defer impatience.Stop()
	<-meeting.open.Done()
}

// advanceTo lets the others go on from every stage before next.
func (m *member) advanceTo(next Stage) {
	for ; m.next < next; m.next++ {
		meeting := &m.company[m.next]
		if meeting.missing.Add(-1) == 0 {
			meeting.end()
		}
	}
}

package source

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/lastrites/lastrites/internal/policy"
)

// The file is read by name, again and again: that follows symlink swaps and
// renames, and works on mounts that send no notifications.
const (
	pollInterval = 200 * time.Millisecond
	// settlePolls is how many more polls must agree before content is believed.
	// The first part of a policy can be valid, and broader than the whole.
	settlePolls = 3
	// patiencePolls is how long the old rules outlive a write that does not end.
	patiencePolls = 25
)

// reading is the file at one moment.
type reading struct {
	data []byte
	err  error
}

func (r reading) equal(other reading) bool {
	return bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// watchedFile tells finished content from a write in progress.
type watchedFile struct {
	path string
	// settled is what poll last gave, and latest is what it last read.
	settled *reading
	latest  reading
	// agreed counts the polls that repeated latest; unsettled, those since the
	// file stopped being what was settled.
	agreed, unsettled int
}

// poll reads the file, and returns nil unless there is something new to act on.
func (f *watchedFile) poll() *reading {
	var now reading
	now.data, now.err = policy.ReadBytes(f.path)
	if f.settled != nil && now.equal(*f.settled) {
		f.latest, f.agreed, f.unsettled = now, 0, 0
		return nil
	}
	f.agreed++
	if f.unsettled == 0 || !now.equal(f.latest) || openForWriting(f.path) {
		f.latest, f.agreed = now, 0
	}
	f.unsettled++
	switch {
	case f.agreed >= settlePolls:
		f.settled, f.unsettled = &now, 0
	case f.unsettled == patiencePolls:
		f.settled = &reading{err: fmt.Errorf("%s is still being written: close it, or write another file and rename that", f.path)}
	default:
		return nil
	}
	return f.settled
}

// next waits for new content, and returns nil if ctx ends first.
func (f *watchedFile) next(ctx context.Context) *reading {
	for {
		if settled := f.poll(); settled != nil {
			return settled
		}
		if !pause(ctx, pollInterval) {
			return nil
		}
	}
}

func (s *Source) parse(content *reading) ([]policy.Policy, error) {
	if content.err != nil {
		return nil, content.err
	}
	return policy.Parse(s.config.File, content.data, s.config.Options)
}

func (s *Source) openFile(ctx context.Context) ([]policy.Policy, error) {
	// A pipe, such as <(generate), can be read only once.
	if info, err := os.Stat(s.config.File); err != nil || !info.Mode().IsRegular() {
		return policy.ReadFile(s.config.File, s.config.Options)
	}
	s.file = &watchedFile{path: s.config.File}
	content := s.file.next(ctx)
	if content == nil {
		return nil, ctx.Err()
	}
	return s.parse(content)
}

func (s *Source) followFile(ctx context.Context) {
	for content := s.file.next(ctx); content != nil; content = s.file.next(ctx) {
		policies, err := s.parse(content)
		s.update(func(in *inputs) {
			if in.fileErr = err; err == nil {
				in.fromFile = policies
			}
		})
	}
}

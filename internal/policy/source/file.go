package source

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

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
	// longAgo is the age at which a file is believed at the start, with no more polls. It allows for times in whole seconds.
	longAgo = 2 * time.Second
)

// reading is the file at one moment.
type reading struct {
	data []byte
	err  error
}

func (r *reading) equal(other *reading) bool {
	return other != nil && bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// watchedFile tells finished content from a write in progress.
type watchedFile struct {
	path string
	// settled is what next last gave.
	settled *reading
}

func (f *watchedFile) read() *reading {
	data, err := policy.ReadBytes(f.path)
	return &reading{data, err}
}

// next waits for new content that stays the same for settlePolls. It fails only when ctx ends.
func (f *watchedFile) next(ctx context.Context) (*reading, error) {
	var latest *reading
	// agreed counts the polls that repeated latest; unsettled, those since the file stopped being what was settled.
	var agreed, unsettled int
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		now := f.read()
		if now.equal(f.settled) {
			latest = nil
			unsettled = 0
			return false, nil
		}
		if now.equal(latest) {
			agreed++
		} else {
			latest = now
			agreed = 0
		}
		unsettled++
		if agreed < settlePolls && unsettled == patiencePolls {
			latest = &reading{err: fmt.Errorf("%s is still being written: write another file and rename that", f.path)}
			return true, nil
		}
		return agreed == settlePolls, nil
	})
	f.settled = latest
	return latest, err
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
	first := s.file.read()
	if info, err := os.Stat(s.config.File); err == nil && time.Since(info.ModTime()) > longAgo {
		s.file.settled = first
		return s.parse(first)
	}
	content, err := s.file.next(ctx)
	if err != nil {
		return nil, err
	}
	return s.parse(content)
}

func (s *Source) followFile(ctx context.Context) {
	for {
		content, err := s.file.next(ctx)
		if err != nil {
			return
		}
		policies, err := s.parse(content)
		s.update(func(in *inputs) {
			in.fileErr = err
			if err == nil {
				in.fromFile = policies
			}
		})
	}
}

package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

const (
	watchInterval = 2 * time.Second
	// watchRest keeps a watch idle for most of the time, however slow a large cluster makes each look.
	watchRest = 4
)

func (a *app) addWatchFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.list.watch, "watch", "w", false, "Go on, and print what changes")
}

// watch calls look once or, with --watch, until it is interrupted. Only the first failure ends it: later ones are warnings.
func (a *app) watch(ctx context.Context, look func(context.Context) error) error {
	if !a.list.watch {
		return look(ctx)
	}
	a.said = &said{}
	for first := true; ; first = false {
		a.said.before, a.said.now = a.said.now, map[string]bool{}
		started := time.Now()
		err := look(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil, errors.Is(err, errIncomplete):
		case first:
			return err
		default:
			a.warnings("what is shown is out of date: " + err.Error())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(watchInterval, watchRest*time.Since(started))):
		}
	}
}

// watchRecords is watch on a store, which it opens again unless that is remote and has answered.
func (a *app) watchRecords(ctx context.Context, flags *storeFlags, look func(context.Context, *records) error) error {
	var r *records
	letGo := func() {
		if r != nil {
			r.Close()
		}
		r = nil
	}
	defer letGo()
	return a.watch(ctx, func(ctx context.Context) (err error) {
		if r == nil {
			r, err = a.openRecords(ctx, flags, reads)
			if err != nil {
				return err
			}
		}
		err = look(ctx, r)
		if err != nil || !r.remote {
			letGo()
		}
		return err
	})
}

// said keeps a watch from repeating what it noted on its last look.
type said struct{ before, now map[string]bool }

// add reports whether text is a repetition. Outside a watch nothing is.
func (s *said) add(text string) bool {
	if s == nil {
		return false
	}
	s.now[text] = true
	return s.before[text]
}

// versions has a digest of each item that a watch last saw, by its identity.
type versions map[string][sha256.Size]byte

// changes returns the items that are new or different, and whether anything is. Between rows it notes what has gone.
func (l *listing[T]) changes(items []T) (news []T, changed bool) {
	if !l.a.list.watch {
		return items, true
	}
	identity := l.identity
	if identity == nil {
		identity = l.name
	}
	before := l.shown
	changed = before == nil
	l.shown = versions{}
	for _, item := range items {
		// An item that cannot be encoded fails where it is printed.
		text, _ := json.Marshal(item)
		id := identity(item)
		l.shown[id] = sha256.Sum256(text)
		if l.shown[id] != before[id] {
			news = append(news, item)
		}
		delete(before, id)
	}
	if l.lines != nil {
		for _, id := range slices.Sorted(maps.Keys(before)) {
			l.a.notef("%s is no longer listed.", id)
		}
	}
	return news, changed || len(news) > 0 || len(before) > 0
}

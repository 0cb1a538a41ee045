package resolve

import "errors"

// Verdict is nil only if the deletion is finished. It passes on the error that stopped the work, as a warning if that does not matter.
func (r *Result) Verdict(stopped error) (warning, err error) {
	finished := r.Gone && len(r.Left) == 0
	switch {
	case finished && !errors.Is(stopped, ErrNotUndone):
		return stopped, nil
	case stopped != nil:
		return nil, stopped
	}
	return nil, errors.New("the deletion is not finished")
}

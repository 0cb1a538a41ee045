package watcher

// Remembered counts the objects that a watcher held when it stopped.
func (w *Watcher) Remembered() (count int) {
	for _, s := range w.streams {
		count += len(s.tracker.open)
	}
	return count
}

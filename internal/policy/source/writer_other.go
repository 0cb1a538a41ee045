//go:build !linux

package source

// openForWriting cannot tell here, which leaves it to the settling time.
func openForWriting(string) bool { return false }

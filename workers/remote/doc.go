// Package remote asks a handler in another process, over HTTP or NATS. It is
// the calling end of [workers.HTTPHandler] and [workers.Serve].
package remote

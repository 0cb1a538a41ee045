// Package metrics is what /metrics reports. No label names an object.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The counters, each since the process started.
var (
	Attempts         = counter("attempts_total", "Calls to handlers, by how they ended.", "handler", "outcome")
	Removals         = counter("finalizers_removed_total", "Finalizers released or stripped.", "action")
	Escalations      = counter("escalations_total", "Dead letters and waits that were reported to a person.", "reason")
	RejectedMessages = counter("rejected_messages_total", "Task records that were malformed, or newer than this build.", "reason")
	Notifications    = counter("notifications_total", "Messages to notification sinks, by how they ended.", "sink", "outcome")
	WatchErrors      = counter("watch_errors_total", "Lists and watches that failed.", "resource")
)

// AttemptSeconds is how long calls to handlers take, from 10 ms to 5 minutes.
var AttemptSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Namespace: "lastrites", Name: "attempt_duration_seconds", Help: "How long calls to handlers take.",
	Buckets: prometheus.ExponentialBucketsRange(0.01, 300, 10),
}, []string{"handler"})

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Namespace: "lastrites", Name: name, Help: help}, labels)
}

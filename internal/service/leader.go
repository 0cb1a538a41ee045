package service

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/store/lease"
)

const leaderTerm = 10 * time.Second

// elect makes this watcher queue deletions only while it leads those that watch the same things.
func (s *service) elect() {
	scope := fmt.Appendf(nil, "%q", [][]string{s.Scope.Namespaces, s.Scope.ExcludeNamespaces, s.Scope.Groups, s.Scope.ExcludeGroups})
	s.candidate = &lease.Candidate{
		Leases: s.store.Leases(s.pipeline.Cluster), LeaseName: fmt.Sprintf("watcher-%.8x", sha256.Sum256(scope)),
		Term: leaderTerm, Healthy: s.watcher.Healthy, Log: s.Log,
	}
}

// leads reports whether this process does the watcher role's work now. After a
// change of leader, the maintenance queues whatever was deleted in between.
func (s *service) leads() bool {
	return s.Roles.Watcher && (s.candidate == nil || s.candidate.Leading())
}

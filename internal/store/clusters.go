package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// ownCluster stands in a cluster's place in the store's records of itself.
	ownCluster   = "_store"
	memberPrefix = "cluster."
	recountAfter = time.Minute
)

func (s *Store) own() *table { return s.table(budgetsArea, ownCluster) }

// recorded is the clusters that had records when all subjects were last listed.
type recorded struct {
	sync.Mutex
	clusters sets.Set[string]
	listed   time.Time
}

// enrol makes [Options.Cluster] known before it has any record.
func (s *Store) enrol(ctx context.Context) error {
	if s.options.Cluster == "" {
		return nil
	}
	key := memberPrefix + s.options.Cluster
	_, err := s.own().Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		_, err = s.own().Put(ctx, key, 0, time.Now().UTC())
	}
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// Clusters lists the clusters that have opened the store to act, or have tasks
// or ledger entries. It costs one small request, and a full listing once a minute.
func (s *Store) Clusters(ctx context.Context) ([]string, error) {
	s.recorded.Lock()
	defer s.recorded.Unlock()
	if time.Since(s.recorded.listed) >= recountAfter {
		s.recorded.clusters = sets.New[string]()
		for _, area := range []string{tasksArea, ledgerArea} {
			if err := s.addClusters(ctx, s.recorded.clusters, area, "lastrites."+area+"."); err != nil {
				return nil, err
			}
		}
		s.recorded.listed = time.Now()
	}
	clusters := s.recorded.clusters.Clone()
	err := s.addClusters(ctx, clusters, budgetsArea, s.own().prefix+memberPrefix)
	return sets.List(clusters), err
}

// addClusters adds the token that follows prefix in each of an area's subjects.
func (s *Store) addClusters(ctx context.Context, clusters sets.Set[string], area, prefix string) error {
	keys, err := s.subjects(ctx, area, prefix)
	if errors.Is(err, ErrNoStore) {
		return nil
	}
	for _, key := range keys {
		cluster, _, _ := strings.Cut(key, ".")
		clusters.Insert(cluster)
	}
	return err
}

// CheckCluster refuses a cluster ID that is not one token of a subject.
func CheckCluster(id string) error {
	if !validKey.MatchString(id) || strings.Contains(id, ".") || id == ownCluster {
		return fmt.Errorf("%q is not a cluster ID, which is the UID of the kube-system namespace", id)
	}
	return nil
}

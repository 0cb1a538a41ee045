package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// ownCluster stands in a cluster's place in the store's records of itself.
	ownCluster    = "_store"
	memberPrefix  = "cluster."
	recountAfter  = time.Minute
	memberSubject = "lastrites." + budgetsArea + "." + ownCluster + "." + memberPrefix
)

func (s *Store) own() *table { return s.table(budgetsArea, ownCluster) }

// recorded is the clusters that had records when all subjects were last listed.
type recorded struct {
	sync.Mutex
	clusters []string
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
	enrolled, err := s.subjects(ctx, budgetsArea, memberSubject)
	if err != nil && !errors.Is(err, ErrNoStore) {
		return nil, err
	}
	withRecords, err := s.clustersWithRecords(ctx)
	if err != nil {
		return nil, err
	}
	clusters := slices.Concat(enrolled, withRecords)
	slices.Sort(clusters)
	return slices.Compact(clusters), nil
}

func (s *Store) clustersWithRecords(ctx context.Context) ([]string, error) {
	s.recorded.Lock()
	defer s.recorded.Unlock()
	if time.Since(s.recorded.listed) < recountAfter {
		return s.recorded.clusters, nil
	}
	var clusters []string
	for _, area := range []string{tasksArea, ledgerArea} {
		keys, err := s.subjects(ctx, area, "lastrites."+area+".")
		if err != nil && !errors.Is(err, ErrNoStore) {
			return nil, err
		}
		for _, key := range keys {
			cluster, _, _ := strings.Cut(key, ".")
			if !slices.Contains(clusters, cluster) {
				clusters = append(clusters, cluster)
			}
		}
	}
	s.recorded.clusters = clusters
	s.recorded.listed = time.Now()
	return clusters, nil
}

// CheckCluster refuses a cluster ID that is not one token of a subject.
func CheckCluster(id string) error {
	if !validKey.MatchString(id) || strings.Contains(id, ".") || id == ownCluster {
		return fmt.Errorf("%q is not a cluster ID, which is the UID of the kube-system namespace", id)
	}
	return nil
}

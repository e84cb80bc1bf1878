package allocator

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

// reviewedServer has one node, one Service, and one Advertisement whose peer does not exist.
type reviewedServer struct {
	mu      sync.Mutex
	cluster model.ReviewedCluster
	changed bool
	failure error
	writes  int
	events  []model.EventReason
}

func startReviewer(t *testing.T, failure error) *reviewedServer {
	s := &reviewedServer{changed: true, failure: failure}
	bgp := &model.BGPAdvertisement{Peers: []string{"tor"}}
	s.cluster.Advertisements = []*model.Advertisement{{Generation: 1, BGP: bgp}}
	s.cluster.Nodes = []*model.Labels{new(model.Labels)}
	s.cluster.Services = []*model.Service{{LoadBalancerIPs: []netip.Addr{netip.MustParseAddr("203.0.113.1")}}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = NewReviewer(s, s, s, zap.NewNop()).Run(t.Context()) })
	return s
}

// after lets time pass, and then calls do with the lock.
func (s *reviewedServer) after(d time.Duration, do func()) {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *reviewedServer) addPeer() {
	s.cluster.Peers = []*model.PeerSpec{{Origin: model.Object{Name: model.NamespacedName{Name: "tor"}}}}
	s.changed = true
}

func (s *reviewedServer) Take() (model.ReviewedCluster, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := s.changed
	s.changed = false
	return s.cluster, changed
}

func (s *reviewedServer) WriteConditions(_ context.Context, of model.Object, conditions []model.Condition) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.writes++
		s.cluster.Conditions = map[string][]model.Condition{of.Name.Name: conditions}
		s.changed = true
	}
	return s.failure
}

func (*reviewedServer) Clear([]model.Problem) {}

func (s *reviewedServer) Raise(p model.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, p.Reason)
}

func TestConditionsAreWrittenOnceAndKeepTheirTimes(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startReviewer(t, errors.New("the server is away"))
		s.after(5*time.Second, func() { s.failure = nil })
		s.after(time.Minute, func() {
			expect.Equal(t, 1, s.writes)
			expect.Equal(t, []model.EventReason{model.NotAnnounced}, s.events)
			s.addPeer()
		})
		s.after(time.Hour, func() {
			expect.Equal(t, 2, s.writes)
			expect.Equal(t, 1, len(s.events))
			accepted, resolved := s.cluster.Conditions[""][0], s.cluster.Conditions[""][1]
			if !resolved.Status || resolved.Generation != 1 || resolved.Since.Sub(accepted.Since) < time.Minute {
				t.Errorf("got %+v and %+v", accepted, resolved)
			}
		})
	})
}

func TestPeerThatComesAMomentLaterCausesNoEvent(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startReviewer(t, nil)
		s.after(2*time.Second, s.addPeer)
		s.after(time.Minute, func() { expect.Alike(t, nil, s.events) })
	})
}

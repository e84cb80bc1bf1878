package allocator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var (
	advertised = model.Outcome{Code: model.ClusterEndpoints.RouteCode(), Layer2: true}
	drained    = model.Outcome{Code: model.NodeDrained.RouteCode()}
)

// reviewedServer is an API server with agents that all report on every Service.
type reviewedServer struct {
	mu        sync.Mutex
	config    model.ReviewedCluster
	services  []*model.ObservedService
	vips      model.AddrSet
	outcomes  map[string]model.Outcome // by node
	diedAt    map[string]time.Time
	statuses  map[model.Object]model.ObjectStatus
	decisions Decisions

	failure error
	failing model.ObjectKind // the only kind that has the failure, if set
	drops   bool             // it takes a write and stores nothing, as an older CRD does
	writes  []model.Object
	events  []string
	summary model.ClusterSummary
}

func newReviewedServer(nodes, services int) *reviewedServer {
	s := &reviewedServer{
		vips:     model.AddrSet{},
		outcomes: map[string]model.Outcome{},
		diedAt:   map[string]time.Time{},
		statuses: map[model.Object]model.ObjectStatus{},
	}
	for i := range nodes {
		s.outcomes[fmt.Sprint("node", i)] = advertised
	}
	for range services {
		s.addService(model.PoolClass)
	}
	return s
}

func (s *reviewedServer) addService(class model.LoadBalancerClass) *model.ObservedService {
	n := len(s.services)
	name := model.NamespacedName{Namespace: "default", Name: fmt.Sprint("web", n)}
	addrs := []netip.Addr{netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)})}
	service := &model.ObservedService{
		Object:       model.Object{Kind: model.ServiceObject, Name: name},
		LoadBalancer: true,
		Class:        class,
		Ingress:      addrs,
		Proxied:      &model.Service{Name: name, LoadBalancerIPs: addrs},
	}
	s.services = append(s.services, service)
	s.vips.Add(addrs[0])
	s.statuses[service.Object] = model.ObjectStatus{}
	s.decisions.NoteAssignment(name, &model.Assignment{Addrs: addrs, Pools: []string{"public"}})
	return service
}

func (s *reviewedServer) newReviewer() *Reviewer {
	return NewReviewer(ReviewerDeps{
		Cluster: s, Decisions: &s.decisions, Writer: s, Events: s, Log: zap.NewNop(), OnSummary: s.setSummary,
	})
}

func (s *reviewedServer) start(t *testing.T) *reviewedServer {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = s.newReviewer().Run(t.Context()) })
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

func (s *reviewedServer) setAll(outcome model.Outcome) {
	for node := range s.outcomes {
		s.outcomes[node] = outcome
	}
}

// announced is the first Service's.
func (s *reviewedServer) announced() model.Condition {
	return model.FindCondition(s.statuses[s.services[0].Object].Conditions, model.Announced)
}

func (s *reviewedServer) Take() (model.ObservedCluster, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cluster := model.ObservedCluster{Statuses: maps.Clone(s.statuses), Config: new(s.config)}
	cluster.Now = time.Now()
	cluster.Nodes = map[string]*model.Labels{}
	cluster.Reports = map[string]*model.NodeReport{}
	for node, outcome := range s.outcomes {
		report := &model.NodeReport{Node: node, Written: cluster.Now, ValidFor: 30 * time.Second}
		report.VIPs = []model.VIPGroup{{Outcome: outcome, Addrs: s.vips}}
		if at, dead := s.diedAt[node]; dead {
			report.Written = at
		}
		cluster.Nodes[node] = new(model.Labels)
		if outcome.Code != "" {
			cluster.Reports[node] = report
		}
	}
	for _, service := range s.services {
		current := *service
		current.Conditions = s.statuses[service.Object].Conditions
		cluster.Services = append(cluster.Services, &current)
	}
	return cluster, true
}

func (s *reviewedServer) WriteStatus(_ context.Context, of model.Object, status model.ObjectStatus) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil && (s.failing == "" || s.failing == of.Kind) {
		return s.failure
	}
	s.writes = append(s.writes, of)
	if !s.drops {
		s.statuses[of] = status
	}
	return nil
}

func (s *reviewedServer) Raise(p model.Problem) { s.addEvent(string(p.Reason)) }

func (s *reviewedServer) Clear(all []model.Problem) { s.addEvent("cleared " + string(all[0].Reason)) }

func (s *reviewedServer) addEvent(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, text)
}

func (s *reviewedServer) setSummary(summary model.ClusterSummary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary = summary
}

// withUnknownPeer adds an Advertisement of every Service, whose peer does not exist.
func (s *reviewedServer) withUnknownPeer() (advertisement model.Object) {
	advertisement.Kind = model.AdvertisementObject
	bgp := &model.BGPAdvertisement{Peers: []string{"tor"}}
	s.config.Advertisements = []*model.Advertisement{{Object: advertisement, Generation: 1, BGP: bgp}}
	s.config.Nodes = []*model.Labels{new(model.Labels)}
	s.config.Services = []*model.Service{s.services[0].Proxied}
	s.statuses[advertisement] = model.ObjectStatus{}
	s.vips = model.AddrSet{} // no node has a word on them
	return advertisement
}

func (s *reviewedServer) addPeer() {
	s.vips.Add(s.services[0].Ingress[0])
	s.config.Peers = []*model.PeerSpec{{Origin: model.Object{Name: model.NamespacedName{Name: "tor"}}}}
}

func TestConditionsAreWrittenOnceAndKeepTheirTimes(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		advertisement := s.withUnknownPeer()
		s.failure = errors.New("the server is away")
		s.start(t).after(5*time.Second, func() { s.failure = nil })
		s.after(time.Minute, func() {
			expect.Equal(t, []model.Object{advertisement, s.services[0].Object}, s.writes)
			expect.Equal(t, []string{"NotAnnounced"}, s.events)
			expect.Equal(t, "UnknownPeer", s.statuses[advertisement].Conditions[0].Reason)
			s.addPeer()
		})
		s.after(time.Hour, func() {
			expect.Equal(t, 4, len(s.writes))
			expect.Equal(t, []string{"NotAnnounced", "cleared NotAnnounced"}, s.events)
			conditions := s.statuses[advertisement].Conditions
			ready := model.FindCondition(conditions, model.ReadyCondition)
			accepted := model.FindCondition(conditions, model.Accepted)
			later := ready.Since.Sub(accepted.Since) >= time.Minute
			if ready.Status != model.ConditionTrue || ready.Generation != 1 || !later {
				t.Errorf("got %+v and %+v", accepted, ready)
			}
		})
	})
}

func TestOneObjectThatCannotBeWrittenHoldsUpNoOther(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.failing = s.withUnknownPeer().Kind
		s.failure = errors.New("a webhook fails")
		s.start(t).after(10*time.Second, func() { expect.Equal(t, "Pending", s.announced().Reason) })
	})
}

func TestServiceThatIsAnnouncedHasNoEventThatSaysOtherwise(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.withUnknownPeer()
		s.vips.Add(s.services[0].Ingress[0])
		s.start(t).after(time.Minute, func() { expect.Alike(t, nil, s.events) })
	})
}

func TestNodeThatHasNeverReportedPagesNobody(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.setAll(model.Outcome{Code: model.NoLocalEndpoints.RouteCode()})
		s.outcomes["old"] = model.Outcome{}
		s.start(t).after(time.Minute, func() {
			expect.Equal(t, "NoAgent", s.announced().Reason)
			expect.Equal(t, model.Optional[int]{}, s.summary.Services[0].AnnouncingNodes)
			expect.Alike(t, nil, s.events)
		})
	})
}

func TestPeerThatComesAMomentLaterCausesNoEvent(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.withUnknownPeer()
		s.start(t).after(2*time.Second, s.addPeer)
		s.after(time.Minute, func() { expect.Alike(t, nil, s.events) })
	})
}

func TestEachFaultAndEachEndIsReported(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(3, 1).start(t)
		for range 2 {
			s.after(10*time.Minute, func() {
				expect.Equal(t, "announced by 3 nodes", s.announced().Message)
				s.setAll(drained)
			})
			s.after(5*time.Second, func() {
				expect.Equal(t, "NodesDrained", s.announced().Reason)
				expect.Equal(t, model.Some(0), s.summary.Services[0].AnnouncingNodes)
				s.setAll(advertised)
			})
		}
		s.after(10*time.Minute, func() {
			once := []string{"NotAnnounced", "cleared NotAnnounced"}
			expect.Equal(t, slices.Concat(once, once), s.events)
		})
	})
}

func TestFaultThatPassesAtOnceIsNotWritten(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(3, 1).start(t)
		s.after(time.Minute, func() { s.setAll(drained) })
		s.after(2*time.Second, func() { s.setAll(advertised) })
		s.after(time.Minute, func() { expect.Equal(t, 1, len(s.writes)) })
	})
}

func TestLostAddressIsNoEndOfAFault(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.setAll(drained)
		s.start(t).after(time.Minute, func() { s.services[0].Ingress = nil })
		s.after(time.Minute, func() {
			expect.Equal(t, "NoAddress", s.announced().Reason)
			expect.Equal(t, []string{"NotAnnounced"}, s.events)
		})
	})
}

func TestPeerStaysReadyThroughAMomentsFaultButNotThroughAnEdit(t *testing.T) {
	peer := model.Object{Kind: model.PeerObject}
	ready := func(status model.ConditionStatus, generation int64) map[model.Object]model.ObjectStatus {
		condition := model.Condition{Type: model.ReadyCondition, Status: status, Generation: generation}
		return map[model.Object]model.ObjectStatus{peer: {Conditions: []model.Condition{condition}}}
	}
	for generation, writesAtOnce := range map[int64]int{1: 0, 2: 1} {
		s := newReviewedServer(0, 0)
		queue := newStatusQueue(s, zap.NewNop())
		now := time.Now()
		queue.write(t.Context(), ready(model.ConditionFalse, generation), ready(model.ConditionTrue, 1), now)
		expect.Equal(t, writesAtOnce, len(s.writes))
		now = now.Add(faultPatience)
		queue.write(t.Context(), ready(model.ConditionFalse, generation), ready(model.ConditionTrue, 1), now)
		expect.Equal(t, 1, len(s.writes))
	}
}

func TestDeadNodesStopCounting(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(2, 1).start(t)
		s.after(time.Minute, func() { s.diedAt["node0"] = time.Now() })
		s.after(32*time.Second, func() {
			expect.Equal(t, "announced by 1 node", s.announced().Message)
			s.diedAt["node1"] = time.Now()
		})
		s.after(34*time.Second, func() {
			expect.Equal(t, model.ConditionUnknown, s.announced().Status)
			expect.Equal(t, "NoAgent", s.announced().Reason)
			expect.Equal(t, model.Some(0), s.summary.ReportingNodes)
			expect.Equal(t, model.Some(0), s.summary.Services[0].AnnouncingNodes)
		})
	})
}

func TestNewLeaderWaitsForReportsThatAnOutageHeldUp(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.diedAt["node0"] = time.Now().Add(-time.Hour)
		s.start(t).after(12*time.Second, func() {
			expect.Equal(t, model.Condition{}, s.announced())
			clear(s.diedAt)
		})
		s.after(time.Minute, func() {
			expect.Equal(t, model.ConditionTrue, s.announced().Status)
			expect.Alike(t, nil, s.events)
		})
	})
}

func TestOnlyOurServicesHaveConditions(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		foreign := s.addService("example.com/f5")
		mistyped := s.addService("fairlead.io/bpg")
		s.start(t).after(time.Minute, func() {
			expect.Equal(t, false, slices.Contains(s.writes, foreign.Object))
			expect.Equal(t, "UnknownClass", s.statuses[mistyped.Object].Conditions[0].Reason)
			expect.Equal(t, []string{"UnknownClass"}, s.events)
			s.services[0] = &model.ObservedService{Object: s.services[0].Object} // it has become a ClusterIP
		})
		s.after(time.Minute, func() { expect.Alike(t, nil, s.statuses[s.services[0].Object].Conditions) })
	})
}

func TestWriteWithNoEffectIsRepeatedSeldom(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.drops = true
		s.start(t).after(time.Minute, func() { expect.Equal(t, 2, len(s.writes)) })
	})
}

// The figures are those of docs/reference/status.md.
func TestCostOfConditionsAt500NodesAnd5000VIPs(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(500, 5000)
		for _, service := range s.services {
			s.statuses[service.Object] = model.ObjectStatus{Conditions: []model.Condition{
				{Type: model.AddressAssigned, Status: model.ConditionTrue, Reason: "Assigned",
					Message: fmt.Sprintf("%s is from AddressPool public", service.Ingress[0])},
				{Type: model.Announced, Status: model.ConditionTrue, Reason: "Announced",
					Message: "announced by at least 200 nodes"},
			}}
		}
		s.start(t).after(time.Second, func() { s.outcomes["node7"] = drained })
		s.after(time.Second, func() {
			expect.Equal(t, model.Some(499), s.summary.Services[0].AnnouncingNodes)
			expect.Equal(t, 0, len(s.writes))
			s.setAll(drained)
		})
		s.after(4*time.Second, func() {
			expect.Equal(t, model.Some(0), s.summary.Services[4999].AnnouncingNodes)
			expect.Equal(t, 2*maxWritesPerTick, len(s.writes))
		})
	})
}

func TestNewFaultGoesAheadOfCountsThatChange(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(3, 200).start(t)
		s.after(time.Minute, func() {
			s.writes = nil
			s.outcomes["node0"] = drained
		})
		s.after(2*time.Second, func() {
			expect.Equal(t, 2*maxRewordingsPerTick, len(s.writes))
			s.addService("fairlead.io/bpg")
		})
		s.after(3*time.Second, func() { expect.Equal(t, 2, len(s.statuses[s.services[200].Object].Conditions)) })
	})
}

func TestCorrectionGoesAheadOfFirstConditions(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := newReviewedServer(1, 1)
		s.setAll(drained)
		s.start(t).after(time.Minute, func() {
			s.setAll(advertised)
			s.vips = model.AddrSet{} // the first Service is Pending
			for range 500 {
				s.addService(model.PoolClass)
			}
		})
		s.after(3*time.Second, func() {
			expect.Equal(t, "Pending", s.announced().Reason)
			s.vips.Add(s.services[0].Ingress[0])
		})
		s.after(time.Second, func() { expect.Equal(t, "Announced", s.announced().Reason) })
	})
}

// BenchmarkReview is one second's work of the leader.
func BenchmarkReview(b *testing.B) {
	s := newReviewedServer(500, 5000)
	reviewer := s.newReviewer()
	cluster, _ := s.Take()
	for b.Loop() {
		reviewer.review(b.Context(), cluster, time.Now())
	}
}

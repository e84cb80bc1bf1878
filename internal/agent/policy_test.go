package agent_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var poolPrefix = netip.MustParsePrefix("203.0.113.0/24")

// fakeRouting has at once what is wanted, unless it is broken.
type fakeRouting struct {
	status *model.RoutingStatus
	broken bool
}

func (*fakeRouting) Reported() <-chan struct{}      { return nil }
func (f *fakeRouting) Status() *model.RoutingStatus { return f.status }

func (f *fakeRouting) Want(wanted model.Routing) {
	status := model.RoutingStatus{Routing: wanted}
	if f.broken {
		status = model.RoutingStatus{Problems: []string{"it is broken"}}
	}
	if !status.Equal(*f.status) {
		f.status = &status
	}
}

// poolWorld has Cluster Services at the first addresses of one pool.
func poolWorld(services int) *world {
	w := newWorld()
	w.pools[model.NamespacedName{Name: "public"}] = &model.PoolAddresses{
		Name:   "public",
		Ranges: []netipx.IPRange{netipx.RangeOfPrefix(poolPrefix)},
	}
	for n := range services {
		w.addToPool(n+1, model.PolicyCluster)
	}
	return w
}

func inPool(n int) netip.Addr { return netip.AddrFrom4([4]byte{203, 0, 113, byte(n)}) }

func (w *world) addToPool(n int, policy model.TrafficPolicy) model.NamespacedName {
	name := model.NamespacedName{Namespace: "default", Name: fmt.Sprint("s", n)}
	w.services[name] = &model.Service{
		Name:            name,
		ClusterIPs:      []netip.Addr{netip.AddrFrom4([4]byte{10, 96, 1, byte(n)})},
		LoadBalancerIPs: []netip.Addr{inPool(n)},
		Ports:           []model.Port{{Protocol: model.TCP, Port: 80}},
		ExternalPolicy:  policy,
	}
	ports := []model.SlicePort{{Protocol: model.TCP, Port: 8080}}
	w.slices[name] = &model.Slice{Name: name, Service: name, Endpoints: []model.Endpoint{near}, Ports: ports}
	return name
}

func (w *world) advertise(name string, a model.Advertisement) {
	a.Name.Name = name
	w.advertisements[a.Name] = &a
}

func aggregating() model.Advertisement {
	return model.Advertisement{BGP: &model.BGPAdvertisement{Aggregate: model.PerFamily[int]{24, 0}}}
}

// offeredRoutes lists the routes, without what they all begin with.
func (r *rig) offeredRoutes() string {
	sorted := slices.SortedFunc(maps.Keys(r.offers), netip.Prefix.Compare)
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sorted), "[]"), "203.0.113", "")
}

// recordOffers returns every state of the routes from now on.
func (r *rig) recordOffers() func() []string {
	states := []string{r.offeredRoutes()}
	r.offered = func() { states = append(states, r.offeredRoutes()) }
	return func() []string { return slices.Compact(slices.Clone(states)) }
}

// syncAll also lets the agent hear of the routing rules.
func (r *rig) syncAll() {
	r.sync()
	r.settle()
}

func TestHostRouteAndAggregateOverlapAtEachEdit(t *testing.T) {
	r := newRig(t, poolWorld(1)).start()
	states := r.recordOffers()
	r.advertise("a", aggregating())
	r.syncAll()
	clear(r.advertisements)
	r.syncAll()
	expect.Equal(t, []string{".1/32", ".0/24 .1/32", ".0/24", ".0/24 .1/32", ".1/32"}, states())
	expect.Alike(t, nil, r.routing.status.Aggregates)
}

func TestAggregateHasHostRoutesOnlyWhereItCannotStandForThem(t *testing.T) {
	w := poolWorld(2)
	w.advertise("a", aggregating())
	w.addToPool(3, model.PolicyLocal)
	w.services[w.addToPool(4, model.PolicyCluster)].Attributes = &model.Attributes{MED: model.Some[uint32](5)}
	expect.Equal(t, ".0/24 .3/32 .4/32", newRig(t, w).start().offeredRoutes())
}

func TestNewServiceDoesNotDisturbTheAggregate(t *testing.T) {
	r := newRig(t, poolWorld(1))
	r.advertise("a", aggregating())
	states := r.start().recordOffers()
	r.addToPool(2, model.PolicyCluster)
	r.decide()
	r.syncAll()
	expect.Equal(t, []string{".0/24"}, states())
}

func servedInPool(kernel *dataplanetest.Kernel) (count int) {
	for key := range kernel.Servers {
		if poolPrefix.Contains(key.Addr()) {
			count++
		}
	}
	return count
}

func TestAggregateWaitsForTheWholeFirstPass(t *testing.T) {
	const services = 250 // more than one batch
	r := newRig(t, poolWorld(services))
	r.advertise("a", aggregating())
	r.offered = func() {
		if got := r.offeredRoutes(); got != ".0/24" || servedInPool(r.kernel) != services {
			t.Fatalf("%.40s is offered with %d of its VIPs", got, servedInPool(r.kernel))
		}
	}
	expect.Equal(t, ".0/24", r.start().offeredRoutes())
}

func TestFlushWithdrawsTheAggregateUntilAllIsRepaired(t *testing.T) {
	const services = 250
	r := newRig(t, poolWorld(services))
	r.advertise("a", aggregating())
	states := r.start().recordOffers()
	record := r.offered
	r.offered = func() {
		record()
		if len(states()) == 3 && servedInPool(r.kernel) != services {
			t.Fatalf("it is back with %d of its VIPs", servedInPool(r.kernel))
		}
	}
	clear(r.kernel.Servers)
	r.wait(5 * time.Second)
	expect.Equal(t, []string{".0/24", "", ".0/24"}, states())
}

func TestServiceThatCannotBeProgrammedCostsItsNeighboursNoRoute(t *testing.T) {
	r := newRig(t, poolWorld(1))
	r.advertise("a", aggregating())
	states := r.start().recordOffers()
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Servers && w.Addr == inPool(2) {
			return errors.New("out of memory")
		}
		return do()
	}
	r.addToPool(2, model.PolicyCluster)
	r.syncAll()
	expect.Equal(t, []string{".0/24", ".0/24 .1/32", ".1/32"}, states())

	r.kernel.Intercept = nil
	r.wait(10 * time.Second)
	expect.Equal(t, ".0/24", r.offeredRoutes())
}

func TestAggregateNeedsItsSpareAddressesRefused(t *testing.T) {
	r := newRig(t, poolWorld(1))
	r.advertise("a", aggregating())
	r.start()
	r.routing.broken = true
	r.syncAll()
	expect.Equal(t, ".1/32", r.offeredRoutes())
	expect.Says(t, fmt.Sprint(r.events), "RoutingFailed", "it is broken")
}

func TestAggregateNeverCoversANode(t *testing.T) {
	r := newRig(t, poolWorld(1))
	r.advertise("a", aggregating())
	r.start()
	node2 := model.NamespacedName{Name: "node2"}
	r.nodes[node2] = &model.Node{Name: "node2", Addrs: []netip.Addr{inPool(200)}}
	r.syncAll()
	expect.Equal(t, ".1/32", r.offeredRoutes())
	expect.Alike(t, nil, r.routing.status.Aggregates)
	expect.Says(t, fmt.Sprint(r.events), "203.0.113.0/24 holds a node's address")

	delete(r.nodes, node2)
	r.syncAll()
	expect.Equal(t, ".0/24", r.offeredRoutes())
}

func TestGracefulRestartBeginsWithTheAggregate(t *testing.T) {
	r := newRig(t, poolWorld(1),
		"--cluster-asn=1", "--peer-router-ips="+router.String(), "--peer-router-asns=2", "--bgp-graceful-restart")
	r.advertise("a", aggregating())
	r.start()
	for n := 2; n < 250; n++ { // while no agent runs, and more than one batch
		r.addToPool(n, model.PolicyCluster)
	}
	r.start()
	expect.Equal(t, []netip.Prefix{poolPrefix}, slices.Collect(maps.Keys(r.firstOffers)))
}

func TestDrainedNodeWithdrawsTheAggregateAndGoesOnRefusing(t *testing.T) {
	r := newRig(t, poolWorld(1))
	r.advertise("a", aggregating())
	states := r.start().recordOffers()
	r.editNode(func(node *model.Node) { node.Drained = true })
	r.syncAll()
	expect.Equal(t, []string{".0/24", ""}, states())
	expect.Equal(t, []netip.Prefix{poolPrefix}, r.routing.status.Aggregates)
}

func TestLabelsOfNodeNamespaceAndServiceAreFollowed(t *testing.T) {
	set := labels.Set{"public": "yes"}
	r := newRig(t, poolWorld(0))
	name := r.addToPool(1, model.PolicyCluster)
	r.advertise("quiet", model.Advertisement{Layer2: model.Layer2Links{BySubnet: true}})
	selector := set.AsSelector()
	r.advertise("a", model.Advertisement{
		BGP: &model.BGPAdvertisement{}, Nodes: selector, Namespaces: selector, Services: selector,
	})
	r.start()
	edits := []func(labels.Set){
		func(to labels.Set) { r.editNode(func(node *model.Node) { node.Labels = to }) },
		func(to labels.Set) { r.namespaces[model.NamespacedName{Name: "default"}] = new(model.PackLabels(to)) },
		func(to labels.Set) {
			service := *r.services[name]
			service.Labels = model.PackLabels(to)
			r.services[name] = &service
		},
	}
	for _, edit := range edits {
		edit(set)
	}
	for _, edit := range edits {
		expect.Alike(t, nil, r.sync())
		expect.Equal(t, ".1/32", r.offeredRoutes())
		edit(nil)
		r.sync()
		expect.Equal(t, "", r.offeredRoutes())
		edit(set)
	}
}

func TestRoutesByPolicyDoNotDependOnTheirHistory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := newRig(t, poolWorld(0)).start()
	anyService := func() model.NamespacedName { return r.serviceName(1 + random.IntN(12)) }
	anyAdvertisement := func() string { return fmt.Sprint("a", random.IntN(3)) }
	edits := []func(){
		func() { r.addToPool(1+random.IntN(12), model.TrafficPolicy(random.IntN(3)/2)) },
		func() { delete(r.services, anyService()) },
		func() { delete(r.slices, anyService()) },
		func() { delete(r.advertisements, model.NamespacedName{Name: anyAdvertisement()}) },
		func() { r.editNode(func(node *model.Node) { node.Drained = random.IntN(4) == 0 }) },
		func() {
			bgp := &model.BGPAdvertisement{Aggregate: model.PerFamily[int]{[]int{0, 28, 29, 30}[random.IntN(4)]}}
			r.advertise(anyAdvertisement(), model.Advertisement{PoolNames: []string{"public"}, BGP: bgp})
		},
		func() {
			grown := netipx.IPRangeFrom(inPool(0), inPool(4+random.IntN(16)))
			r.pools[model.NamespacedName{Name: "public"}] = &model.PoolAddresses{
				Name:   "public",
				Ranges: []netipx.IPRange{grown},
			}
		},
	}
	withAggregates := 0
	for step := range 500 {
		for range 1 + random.IntN(3) {
			edits[random.IntN(len(edits))]()
			r.decide()
		}
		r.syncAll()
		fresh := newRig(t, r.world).start()
		fresh.settle()
		alike := func(a, b model.Offer) bool { return reflect.DeepEqual(a, b) }
		if !maps.EqualFunc(r.offers, fresh.offers, alike) {
			t.Fatalf("step %d offers %s, and a new agent %s", step, r.offeredRoutes(), fresh.offeredRoutes())
		}
		expect.Alike(t, fresh.routing.status.Aggregates, r.routing.status.Aggregates)
		withAggregates += min(1, len(r.routing.status.Aggregates))
	}
	if withAggregates < 100 {
		t.Errorf("only %d steps had an aggregate", withAggregates)
	}
}

package agent_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// In these tests nftables cannot be written. Only what its rules are known to serve keeps its route.

func (r *rig) failRules() { r.failWrites(dataplanetest.Rules, netip.Addr{}, errWrite) }

// loseRulesAnswers makes each write take effect, and then fail.
func (r *rig) loseRulesAnswers() {
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		err := do()
		if w.Part == dataplanetest.Rules {
			return errWrite
		}
		return err
	}
}

// dropInRules does what another program might: it has the rules drop a frontend's new connections.
func (r *rig) dropInRules(key model.FrontendKey) {
	r.kernel.Table.Elements[nft.Element{Set: nft.Dropped, Key: key}] = true
}

func TestChangeThatNeverReachedIPVSKeepsItsState(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.forbidWithdrawals()
	r.failRules()
	r.setWeb(near, nearToo)
	r.sync()
	r.announces(true, "with its first pod still served")
}

func TestAddressThatLeavesItsLinkIsUnservedUntilItIsLocalAgain(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"under its own rules": func(*rig) {},
		"under adopted rules": func(r *rig) { r.start() },
	} {
		t.Run(name, func(t *testing.T) {
			w := webWorld(near)
			links := w.links
			w.links = append(slices.Clone(links), vip)
			r := newRig(t, w).start()
			r.failRules()
			meanwhile(r)
			if !r.passes() {
				t.Fatal("the health port fails while a link has the address")
			}
			r.links = links
			r.sync()
			r.announces(false, "with neither the link's address nor a local route")
		})
	}
}

func TestAddressThatLeavesItsLinkIsUnservedBeforeAWriteThatMayHang(t *testing.T) {
	w := webWorld(near)
	links := w.links
	w.links = append(slices.Clone(links), vip)
	r := newRig(t, w).start()
	r.beforeEachWrite(func(write dataplanetest.Write) {
		r.decide()
		if _, local := r.kernel.Routes[vip]; !local && r.passes() {
			t.Errorf("the health port passes during %v, and the address is not local", write)
		}
	})
	r.links = links
	if writes := r.sync(); len(writes) == 0 {
		t.Fatal("nothing was written")
	}
	r.announces(true, "with its local route")
}

func TestNewPortThatARestartCannotWriteCostsTheRouteInTheEnd(t *testing.T) {
	r := newRig(t, webWorld(near), withGracefulPeer...).start()
	r.editWeb(addPort)
	r.failRules()
	r.start()
	r.wait(r.config.StuckAfter / 2)
	if !r.routes[vip] {
		t.Fatal("the route went before the new port had waited long")
	}
	r.wait(r.config.StuckAfter)
	r.announces(false, "with a port that was never written")
}

func TestHairpinThatCannotBeRemovedKeepsTheRoute(t *testing.T) {
	r := newRig(t, webWorld(near, nearToo)).start()
	r.forbidWithdrawals()
	r.failRules()
	r.setWeb(near)
	r.sync()
	r.wait(2 * r.config.StuckAfter)
	r.announces(true, "with only a hairpin element left over")
	if r.probes.Stuck {
		t.Errorf("the probes say %+v", r.probes)
	}

	r.kernel.Intercept = nil
	r.wait(17 * time.Second)
	r.checkEquals(newRig(t, r.world).start(), 40*time.Second)
}

func TestHangingRulesDoNotSilenceTheWorker(t *testing.T) {
	w := busyWorld(10)
	w.setWeb(near, nearToo)
	r := newRig(t, w).start()
	r.failRules()
	r.addBalanced(4000, 1)
	r.sync()
	r.now = r.now.Add(time.Second)

	// One step now writes the table, adds an element for one Service, and removes one for another.
	r.setWeb(near)
	grown := *r.slices[r.serviceName(1000)]
	added := readyOn("node1", numbered(220, 1))
	grown.Endpoints = append(slices.Clone(grown.Endpoints), added)
	r.slices[grown.Name] = &grown
	r.decide()
	bystander := numbered(200, 1001)
	hangs := 0
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part != dataplanetest.Rules {
			return do()
		}
		hangs++
		r.now = r.now.Add(r.config.StuckAfter / 3)
		r.decide()
		if !r.routes[bystander] {
			t.Fatalf("after %d calls that hung, an unchanged VIP has no route", hangs)
		}
		return errWrite
	}
	r.work()
	if hangs < 3 {
		t.Errorf("only %d calls hung, which is less than --stuck-after", hangs)
	}
}

func TestFailedWriteHoldsUpNoLaterChangeThatNeedsNone(t *testing.T) {
	for name, c := range map[string]struct{ before, failed []model.Endpoint }{
		"a removal":   {before: []model.Endpoint{near, far, farther}, failed: []model.Endpoint{far, farther}},
		"an addition": {before: []model.Endpoint{far, farther}, failed: []model.Endpoint{near, far, farther}},
	} {
		r := newRig(t, webWorld(c.before...)).start()
		r.failRules()
		r.setWeb(c.failed...)
		r.sync()
		r.setWeb(far)
		r.sync()
		if deadInUse := r.hasBackend(webTCP, farther); deadInUse() {
			t.Errorf("after %s failed, the ClusterIP sends to a pod that has died since", name)
		}
	}
}

func TestEditedTableThatCannotBeRepairedWithdrawsEverything(t *testing.T) {
	r := newRig(t, busyWorld(500)).start()
	r.failRules()
	clear(r.kernel.Table.Elements)
	if writes := r.wait(time.Second); len(writes) != 1 || len(r.routes) > 0 {
		t.Errorf("after %d writes, %d routes are left", len(writes), len(r.routes))
	}
	r.kernel.Intercept = nil
	r.wait(time.Second)
	if len(r.routes) != 501 {
		t.Errorf("once the table is written, %d routes are back", len(r.routes))
	}
}

func TestAuditGoesOnAfterAFailedWrite(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"of another Service": func(r *rig) { r.addBalanced(5000, 1) },
		"of its own":         func(r *rig) { r.setWeb(near) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, webWorld(near, nearToo)).start()
			r.failRules()
			change(r)
			r.sync()
			r.wait(2 * time.Second)
			r.announces(true, "after the failure")
			r.dropInRules(vipTCP)
			r.wait(time.Second)
			r.announces(false, "once the rules drop it")
		})
	}
}

func TestAuditDoesNotTakeOurOwnFailedWriteForAnEdit(t *testing.T) {
	r := newRig(t, webWorld(near, nearToo)).start()
	r.loseRulesAnswers()
	r.setWeb(near)
	r.sync()
	r.wait(3 * time.Second)
	r.announces(true, "with a hairpin element gone after all")
	if repairs := r.forwarder.status.Repairs[model.RulesChanged]; repairs > 0 {
		t.Errorf("it counts %d repairs", repairs)
	}
}

// editWeb replaces the Service by a changed copy.
func (r *rig) editWeb(edit func(*model.Service)) {
	edited := *r.services[web]
	edit(&edited)
	r.services[web] = &edited
}

func restrict(s *model.Service) { s.Sources = model.Sources{Restricted: true} }

func addPort(s *model.Service) {
	s.Ports = append(slices.Clone(s.Ports), model.Port{Name: "new", Protocol: model.TCP, Port: 81})
}

func TestUndoneChangeIsNotTrustedIfItsFailedWriteMayHaveTakenEffect(t *testing.T) {
	changes := map[nft.Set]func(*rig){
		nft.Dropped:    func(r *rig) { r.setWeb(far) },
		nft.Refused:    func(r *rig) { r.setWeb() },
		nft.Restricted: func(r *rig) { r.editWeb(restrict) },
	}
	podsAfterwards := map[string][]model.Endpoint{"alone": {near}, "with a new pod": {near, nearToo}}
	for set, change := range changes {
		for name, pods := range podsAfterwards {
			t.Run(set.String()+" "+name, func(t *testing.T) {
				r := newRig(t, webWorld(near)).start()
				original := r.services[web]
				r.loseRulesAnswers()
				change(r)
				r.sync()
				if !r.kernel.Table.Elements[nft.Element{Set: set, Key: vipTCP}] {
					t.Fatal("the write took no effect")
				}

				r.failRules()
				r.services[web] = original
				r.setWeb(pods...)
				r.sync()
				r.announces(false, "while the rules still turn its clients away")
				r.kernel.Intercept = nil
				r.wait(17 * time.Second) // the table's longest wait for a retry, and then the frontend's
				r.announces(true, "once the table is written")
			})
		}
	}
}

func TestServiceThatReturnsIsNotOpenedWhileItsElementsMayBeGone(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	original := r.services[web]
	r.loseRulesAnswers()
	delete(r.services, web)
	r.sync()
	if r.kernel.Has(nft.Guard(vip)) {
		t.Fatal("the write took no effect")
	}

	r.failRules()
	r.services[web] = original
	r.sync()
	if _, local := r.kernel.Routes[vip]; local || r.kernel.Servers[vipTCP] != nil {
		t.Error("the VIP takes connections without its guard")
	}
	r.kernel.Intercept = nil
	r.wait(17 * time.Second)
	r.announces(true, "once the table is written")
}

func TestSpareElementsThatCloseNothingKeepTheRoute(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.forbidWithdrawals()
	cluster := nft.Element{Set: nft.Cluster, Key: vipTCP}
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Rules && r.kernel.Has(cluster) {
			return errWrite
		}
		return do()
	}
	r.editWeb(func(s *model.Service) {
		s.ExternalPolicy = model.PolicyCluster
		s.HealthPort = 0
	})
	r.sync()
	r.wait(r.config.StuckAfter / 2)
	if !r.kernel.Has(cluster) || !r.kernel.Has(nft.Element{Set: nft.Local, Key: vipTCP}) {
		t.Fatal("the change did not stop half way")
	}
	if !r.routes[vip] {
		t.Error("the VIP is served, and has no route")
	}
}

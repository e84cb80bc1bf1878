package agent_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// In these tests nftables cannot be written. What its rules still serve keeps its route, and nothing else does.

func (r *rig) failRules() { r.failWrites(dataplanetest.Rules, netip.Addr{}, errWrite) }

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

func TestElementThatCannotBeRemovedKeepsTheRoute(t *testing.T) {
	r := newRig(t, webWorld(near, nearToo)).start()
	r.failRules()
	r.setWeb(near)
	r.sync()
	r.announces(true, "with only a hairpin element left over")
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
	added := model.Endpoint{Addr: numbered(220, 1), Node: "node1", Ready: true, Serving: true}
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

func TestEditedElementThatCannotBeRepairedWithdrawsOnlyItsVIP(t *testing.T) {
	r := newRig(t, busyWorld(10)).start()
	r.failRules()
	r.dropInRules(vipTCP)
	r.wait(20 * time.Second)
	r.announces(false, "while it is dropped")
	if len(r.routes) != 10 {
		t.Errorf("of ten other VIPs, %d have a route", len(r.routes))
	}

	r.kernel.Intercept = nil
	r.wait(17 * time.Second) // the table's retry, and then the frontend's
	r.announces(true, "once the table is written")
}

func TestAuditGoesOnWhileTheRulesCannotBeWritten(t *testing.T) {
	other := model.FrontendKey{AddrPort: netip.AddrPortFrom(numbered(200, 1000), 80), Protocol: model.TCP}
	for first, begin := range map[string]func(*rig){
		"a write failed":        func(r *rig) { r.addBalanced(5000, 1) },
		"an element was edited": func(r *rig) { r.dropInRules(other) },
	} {
		for then, harm := range map[string]func(*rig){
			"its element is edited": func(r *rig) { r.dropInRules(vipTCP) },
			"the table is flushed":  func(r *rig) { r.kernel.Table = nil },
		} {
			t.Run(first+", then "+then, func(t *testing.T) {
				r := newRig(t, busyWorld(10)).start()
				r.failRules()
				begin(r)
				r.sync()
				r.wait(2 * time.Second)
				r.announces(true, "after the first fault")
				harm(r)
				r.wait(2 * time.Second)
				r.announces(false, "after the second")
			})
		}
	}
}

func TestUndoneChangeIsNotTrustedIfItsFailedWriteMayHaveTakenEffect(t *testing.T) {
	for closer, endpoints := range map[nft.Element][]model.Endpoint{
		{Set: nft.Dropped, Key: vipTCP}: {far},
		{Set: nft.Refused, Key: vipTCP}: nil,
	} {
		r := newRig(t, webWorld(near)).start()
		r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
			if w.Part != dataplanetest.Rules {
				return do()
			}
			_ = do() // its answer is what was lost
			return errWrite
		}
		r.setWeb(endpoints...)
		r.sync()
		if !r.kernel.Table.Elements[closer] {
			t.Fatalf("the write of %v took no effect", closer)
		}
		r.failRules()
		r.setWeb(near)
		r.sync()
		r.announces(false, fmt.Sprintf("while the rules still have %v", closer))
	}
}

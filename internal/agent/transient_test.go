package agent_test

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// These tests are about failures that say nothing of what the kernel serves, and so must move no route.

var withGracefulPeer = append(slices.Clone(withPeer), "--bgp-graceful-restart")

// busyWorld has web, and so many other load balancer IPs.
func busyWorld(balanced int) *world {
	w := webWorld(near)
	for i := range balanced {
		w.addBalanced(1000+i, 2)
	}
	return w
}

func (r *rig) forbidWithdrawals() {
	r.told = func(vip netip.Addr, advertised bool) {
		if !advertised {
			r.t.Fatalf("%s was withdrawn", vip)
		}
	}
}

// losesOneRead is an IPVS whose next answer does not come.
type losesOneRead struct {
	ipvs.Kernel
	lost bool
}

func (k *losesOneRead) Read(key model.FrontendKey) (ipvs.VirtualServer, []ipvs.RealServer, error) {
	if !k.lost {
		k.lost = true
		return ipvs.VirtualServer{}, nil, ipvs.ErrTimeout
	}
	return k.Kernel.Read(key)
}

func TestLostReadAtARestartDropsNoRoute(t *testing.T) {
	r := newRig(t, busyWorld(300), withGracefulPeer...).start()
	r.wrapKernel = func(k *dataplane.Kernel) { k.Servers = &losesOneRead{Kernel: k.Servers} }
	r.beforeEachWrite(func(dataplanetest.Write) { r.decide() })
	r.start()
	if len(r.firstRoutes) != 301 {
		t.Errorf("the sessions began with %d routes", len(r.firstRoutes))
	}
}

func TestRulesThatCannotBeReplacedAtARestartGoOnServing(t *testing.T) {
	r := newRig(t, webWorld(near), withGracefulPeer...).start()
	r.failRules()
	r.start()
	r.wait(10 * time.Second)
	r.announces(true, "with the old rules")
	r.kernel.Table = nil
	r.wait(9 * time.Second)
	r.announces(false, "without them")
}

func TestPortAddedDuringARestartDropsNoRoute(t *testing.T) {
	r := newRig(t, webWorld(near), withGracefulPeer...).start()
	r.editWeb(addPort)
	r.beforeEachWrite(func(dataplanetest.Write) { r.decide() })
	r.start()
	if !r.firstRoutes[vip] {
		t.Errorf("the sessions began with %v", r.firstRoutes)
	}
}

type unreadableSysctls struct {
	dataplane.Sysctls
	err error
}

func (s *unreadableSysctls) Get(name string) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	return s.Sysctls.Get(name)
}

func TestUnreadableSysctlDropsNoRoute(t *testing.T) {
	r := newRig(t, webWorld(near))
	sysctls := &unreadableSysctls{Sysctls: r.kernel.Parts().Sysctls}
	r.wrapKernel = func(k *dataplane.Kernel) { k.Sysctls = sysctls }
	r.start()
	sysctls.err = errors.New("too many open files in system")
	r.failWrites(dataplanetest.Sysctls, netip.Addr{}, sysctls.err)
	r.wait(2 * time.Second)
	r.announces(true, "meanwhile")
}

type unlistableRules struct{ nft.Kernel }

func (unlistableRules) List() ([]nft.Element, error) { return nil, errors.New("interrupted") }

func TestInterruptedListingWithdrawsOnlyWhatWasSeenWrong(t *testing.T) {
	r := newRig(t, busyWorld(10))
	r.wrapKernel = func(k *dataplane.Kernel) { k.Rules = unlistableRules{k.Rules} }
	r.start()
	var moved []netip.Addr
	r.told = func(vip netip.Addr, _ bool) { moved = append(moved, vip) }
	r.beforeEachWrite(func(dataplanetest.Write) { r.decide() })
	r.dropInRules(vipTCP)
	r.wait(2 * time.Second)
	if !slices.Equal(moved, []netip.Addr{vip, vip}) {
		t.Errorf("the routes that moved are %v", moved)
	}
}
